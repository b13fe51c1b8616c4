// What the page calls the counters of proto/counters.h, and which share a chart.

/**
 * @typedef {object} Group
 * @property {string} title
 * @property {Record<string, string>} lines the title of each counter; the first is the main one
 * @property {string} [limit] the counter that bounds the main one
 */

/** @type {Group[]} */
export const GROUPS = [
    {
        title: "Memory",
        lines: {
            private_bytes: "Private memory",
            resident_bytes: "Resident memory",
            swapped_bytes: "Swapped out",
            shared_bytes: "Shared memory",
        },
    },
    {
        title: "Private memory by place",
        lines: {
            private_brk_bytes: "Main heap",
            private_arena_bytes: "Thread arenas",
            private_anonymous_bytes: "Anonymous mappings",
            private_stack_bytes: "Thread stacks",
            private_file_bytes: "Written file pages",
            malloc_top_bytes: "Free at the heaps' ends",
        },
    },
    {
        title: "Managed heap",
        lines: {
            managed_heap_bytes: "Managed heap",
            managed_heap_at_gc_bytes: "Managed heap after collection",
            gen2_bytes: "Generation 2",
            large_object_bytes: "Large objects",
            managed_committed_bytes: "Committed to the collector",
        },
    },
    {
        title: "Cgroup",
        lines: { cgroup_bytes: "Cgroup memory", cgroup_cache_bytes: "Cgroup file cache" },
        limit: "cgroup_limit_bytes",
    },
    {
        title: "Virtual memory",
        lines: { virtual_bytes: "Virtual memory" },
        limit: "virtual_limit_bytes",
    },
    {
        title: "Open files",
        lines: {
            open_files: "Open files",
            open_regular_files: "Regular files",
            open_sockets: "Sockets",
            open_pipes: "Pipes",
            open_events: "Event descriptors",
            open_devices: "Devices",
        },
        limit: "open_files_limit",
    },
    { title: "Threads", lines: { threads: "Threads", stacks: "Mapped stacks" } },
    { title: "Mappings", lines: { mappings: "Mappings" }, limit: "mappings_limit" },
    {
        title: "Page faults",
        lines: {
            minor_faults: "Minor faults",
            major_faults: "Major faults",
            page_faults: "Faults",
        },
    },
    {
        title: "Node memory",
        lines: {
            available_bytes: "Available memory",
            anonymous_bytes: "Anonymous memory",
            cache_bytes: "File cache",
            shared_memory_bytes: "Shared memory and tmpfs",
            swap_used_bytes: "Swap in use",
        },
        limit: "total_bytes",
    },
    { title: "Committed memory", lines: { committed_bytes: "Committed memory" } },
    {
        title: "Kernel memory",
        lines: {
            slab_unreclaimable_bytes: "Unreclaimable slab",
            slab_reclaimable_bytes: "Reclaimable slab",
            vmalloc_bytes: "Vmalloc",
            page_table_bytes: "Page tables",
            kernel_stack_bytes: "Kernel stacks",
            node_paged_pool_bytes: "Paged pool",
            node_nonpaged_pool_bytes: "Non-paged pool",
        },
    },
    {
        title: "Waiting for memory",
        lines: { pressure_some_ms: "Some tasks", pressure_full_ms: "All tasks" },
    },
];

/** What triage works out from snapshots or from other counters. */
const DERIVED = {
    live_heap_bytes: "Live heap",
    live_mmap_bytes: "Live mappings",
    live_managed_bytes: "Live managed heap",
    used_bytes: "Memory in use",
    available_bytes_lost: "Available memory lost",
};

const TITLES = new Map([DERIVED, ...GROUPS.map(({ lines }) => lines)].flatMap(Object.entries));

/** @param {string} counter */
export const counterTitle = (counter) => TITLES.get(counter) ?? counter;
