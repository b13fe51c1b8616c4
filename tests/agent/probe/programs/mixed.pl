# Hashes, a signal handler, a child through a pipe and a chosen exit status.
use strict;
use POSIX ();

my %groups;
push @{$groups{$_ % 97}}, "item $_" x ($_ % 20) for 1 .. 30000;
$SIG{USR1} = sub { print "signal: ", scalar(keys %groups), "\n" };
kill USR1 => $$;
my $child = open(my $pipe, '-|') // die "fork: $!";
if (!$child) {
    print length(join '', @{$groups{$_}}), "\n" for sort { $a <=> $b } keys %groups;
    exit 2;
}
print while <$pipe>;
close $pipe;
print "child: $?\n";
eval { die "caught\n" };
print STDERR $@;
exit 3;
