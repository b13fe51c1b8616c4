#include "base/pair.h"

#include <pthread.h>

struct errand {
    lh_pair_fn *run;
    void *work;
    struct lh_error *error;
};

static void *run_errand(void *argument)
{
    struct errand *errand = argument;
    errand->error = errand->run(errand->work);
    return NULL;
}

struct lh_error *lh_run_pair(lh_pair_fn *run, void *first, void *second, bool may_overlap)
{
    struct errand other = {.run = run, .work = second};
    pthread_t thread;
    bool has_thread = may_overlap && pthread_create(&thread, NULL, run_errand, &other) == 0;
    struct lh_error *err = run(first);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        run_errand(&other);
    if (!err)
        return other.error;
    lh_error_free(other.error);
    return err;
}
