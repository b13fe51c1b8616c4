#include "base/config/program.h"

void lh_program_print_help(const struct lh_program *program)
{
    printf("Usage: %s [OPTIONS]\n\n%s.\n%s\n\nOptions:\n", program->name, program->summary,
           program->description);
    lh_options_print(program->syntax.options, stdout);
    puts("\nOptions are also keys of the config file, as in 'log-level = debug', and\n"
         "variables, as in LEAKHOUND_LOG_LEVEL=debug. A flag overrides a variable, and\n"
         "that the file. SIGHUP reloads the file.\n\nExamples:");
    for (size_t i = 0; i < LH_COUNT(program->examples) && program->examples[i].line; i++)
        printf("  # %s\n  %s\n", program->examples[i].purpose, program->examples[i].line);
}
