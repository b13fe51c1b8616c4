add_library(lh_cluster cluster.c leases.c outgoing.c own_nodes.c peers.c relay.c)
target_link_libraries(lh_cluster PUBLIC lh_jobs)
