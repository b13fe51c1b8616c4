#!/bin/sh
# Compiles, links and runs a program in the folder $1.
set -e
cd "$1"
cat >sum.c <<'SOURCE'
#include <stdio.h>
int main(int argc, char **argv)
{
    unsigned long sum = 0;
    for (int i = 0; i < 1000 * argc; i++)
        sum = sum * 31 + (unsigned char)argv[0][i % 5];
    printf("%lu\n", sum);
    return 3;
}
SOURCE
gcc -O2 -o sum sum.c
cksum sum
./sum
