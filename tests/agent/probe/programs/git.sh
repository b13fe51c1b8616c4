#!/bin/sh
# Commits, repacks with threads and checks a repository in the folder $1.
set -e
cd "$1"
export HOME="$1" GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000'
git init -q
git config user.name tester
git config user.email tester@example.invalid
for step in 1 2 3; do
    seq 1 "$step" 30000 >numbers
    git add numbers
    git commit -qm "Step $step"
done
git -c pack.threads=2 repack -adq
git fsck --no-progress
git log --stat --format='%H %s'
exit 3
