# The probe is built the same way under every preset: it is only of use when it is fast, and a
# sanitizer would replace the malloc that it stands in front of.
add_library(leakhound_probe SHARED
  blocks.c cfi.c hooks_malloc.c hooks_operators.c image.c ledger_file.c lifecycle.c lock.c mirror.c
  modules.c poisson.c redirect.c rows.c sampler.c settings.c shortcuts.c stacks.c symbols.c system.c tracker.c
  expression.c readable.c registers.c rules.c
  unwind.c)
target_sources(leakhound_probe PRIVATE
  hooks_allocators.c hooks_mappings.c hooks_threads.c mappings.c postponed.c preload_list.c
  freed_counts.c ranges.c sites.c stack_pool.c stubs_arm64.c walks.c stand_ins.c)
set_target_properties(leakhound_probe PROPERTIES OUTPUT_NAME leakhound C_VISIBILITY_PRESET hidden)

# Link-time optimisation inlines exact mode's path across the files.
set(optimisation -O2 -g -fno-sanitize=all $<$<C_COMPILER_ID:GNU>:-flto>)
target_compile_options(leakhound_probe PRIVATE ${optimisation}
  -fomit-frame-pointer -fasynchronous-unwind-tables -fno-plt
  -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free)
# A distribution's hardening flags would put checks into every hook, and a way to abort the host.
target_compile_options(leakhound_probe PRIVATE
  -fno-stack-protector -fno-stack-clash-protection -U_FORTIFY_SOURCE)
# Bound at once, since lazy binding would enter the loader from a hook; never unloaded.
target_link_options(leakhound_probe PRIVATE ${optimisation} -static-libgcc
  LINKER:--no-undefined,--build-id,-z,now,-z,relro,-z,nodelete,-Bsymbolic-functions,--sort-section=name)
# The calls to these come too late for link-time optimisation to keep them.
set_source_files_properties(stand_ins.c PROPERTIES COMPILE_OPTIONS "-fno-lto;-fno-builtin")
