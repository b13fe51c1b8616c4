// LD_PRELOAD, as the programs that this one starts will get it.
#pragma once

/// Takes the probe out of `list`, in place, and leaves the other libraries in their order.
void preload_list_drop_probe(char *list);
