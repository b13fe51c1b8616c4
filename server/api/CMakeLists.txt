add_library(lh_api access.c api.c choice.c control.c counter_loading.c gaps.c heap.c inventory.c loading.c requests.c
                   finding_ids.c show.c snapshot.c status.c triage.c)
target_link_libraries(lh_api PUBLIC lh_jobs PRIVATE lh_analysis lh_formats)
