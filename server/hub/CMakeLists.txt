add_library(lh_hub deadline.c door_log.c intake.c listener.c mailbox.c roster.c sessions.c setback.c work_queue.c)
target_link_libraries(lh_hub PUBLIC lh_link Threads::Threads)
target_sources(lh_hub PRIVATE allowance.c gate.c handshakes.c meters.c nap.c revocations.c socket.c)
