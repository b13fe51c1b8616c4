# usage: perl hoard.pl SECONDS. Keeps 100 KiB more each second.
use strict;

my @kept;
for my $round (1 .. 10 * shift) {
    push @kept, 'x' x (10240 + $round % 7);
    select undef, undef, undef, 0.1;
}
