#include "cli/manual/conventions.h"

const char conventions_description[] =
    "A probe in each process samples allocations with their stacks, an agent on each node ships "
    "them, and a server names the lines whose survivors keep piling up. This program asks that "
    "server, and also reads cores and other tools' files with no server. To begin, try "
    "'leakhound demo', or 'leakhound run -- PROGRAM'.";

static const struct definition values[] = {
    {"SIZE", "Bytes, with a unit or none: 512K, 1.5GiB. Units are powers of 1,024"},
    {"DURATION", "A number and its unit: 90s, 5m, 6h, 2d, 1w"},
    {"TIME", "RFC 3339; local time, as in '2026-03-01 14:00'; today or yesterday; or a duration, "
             "which is that long ago"},
    {"FILE", "To the commands that analyse, also a folder, or - for stdin. The format is told "
             "from the contents, and a selection applies to files as it does to a server"},
    {NULL, NULL},
};

static const struct definition servers[] = {
    {"up/", "The 'leakhound up' that is running with this home. Its data stays between runs"},
    {"login/", "The server of your last 'leakhound login'"},
    {"./", "The server whose credentials are in the folder itself. So on a server's machine, "
           "LEAKHOUND_HOME=STATE/operator makes you its operator"},
    {"none", "With LEAKHOUND_HOME unset, root and the server's own user ask this machine's server, "
             "as its operator"},
    {NULL, NULL},
};

static const struct definition statuses[] = {
    {"0", "Success, also when nothing matches a query's selection, except with --check"},
    {"1", "Failure, including output that could not be written, a demo that found no leak and a "
          "snapshot that took none"},
    {"2", "Bad usage"},
    {"3", "--check found a leak"},
    {"126, 127", "'leakhound run' or 'leakhound exec' could not execute, or could not find, the "
                 "program"},
    {NULL, NULL},
};

static const struct definition variables[] = {
    {"LEAKHOUND_HOME", "Your folder (default: $XDG_STATE_HOME/leakhound, or "
                       "~/.local/state/leakhound). Where it is set, 'leakhound up' lists only the "
                       "programs that were started with the same value"},
    {"NO_COLOR", "Turns off colour, which only a terminal gets"},
    {"BROWSER", "What 'leakhound web' opens the page with (default: xdg-open, on a desktop)"},
    {"TMPDIR", "Where 'leakhound run' and 'leakhound demo' keep their server and agents"},
    {"TZ", "The zone of the times that you type and read"},
    {NULL, NULL},
};

const struct section conventions[] = {
    {"Output",
     "Results go to stdout, as text or, with --json, as one object. Progress, notes and errors go "
     "to stderr, and progress only on a terminal. Tables and errors fit a terminal; in a pipe each "
     "row or error is one whole line. Text shortens C++ names and source paths. JSON has them "
     "whole, bytes as "
     "integers, times in RFC 3339 and UTC, ids as strings, and null for what is unknown.",
     NULL},
    {"Values", NULL, values},
    {"Which server answers", "A command asks the first of these that your folder has.", servers},
    {"Exit status", NULL, statuses},
    {"Environment", NULL, variables},
    {NULL, NULL, NULL},
};
