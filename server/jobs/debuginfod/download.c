#include "server/jobs/debuginfod/download.h"

#include "base/clock.h"
#include "base/file.h"
#include "proto/symbol_file.h"
#include "server/jobs/http/transfer.h"

enum {
    CONNECT_TIMEOUT_MS = 10 * LH_SECOND_MS,
    STALL_SECONDS = 90, // a debuginfod is silent while it unpacks the package that has the file
    STALL_BYTES_PER_SECOND = LH_KIB,
    POLL_MS = 100,
    HTTP_OK = 200,
    HTTP_NOT_FOUND = 404,
};

struct download {
    CURLM *multi;
    struct transfer transfer;
    int fd;
    int64_t bytes;
    struct lh_error *failure; // of our own, which ended the transfer
};

static void download_deinit(struct download *download)
{
    if (download->multi) {
        transfer_end(&download->transfer, download->multi);
        curl_multi_cleanup(download->multi);
    }
    lh_error_free(download->failure);
}

static long status_of(const struct download *download)
{
    long status = 0;
    curl_easy_getinfo(download->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t take(char *data, LH_UNUSED size_t one, size_t len, void *context)
{
    struct download *download = context;
    if (status_of(download) != HTTP_OK)
        return 0;
    curl_off_t announced = 0;
    curl_easy_getinfo(download->transfer.easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    download->bytes += (int64_t)len;
    download->failure = lh_symbol_file_check_size(LH_MAX(download->bytes, announced));
    if (!download->failure)
        download->failure = lh_write_all(download->fd, (struct lh_bytes){(uint8_t *)data, len});
    return download->failure ? 0 : len;
}

static struct lh_error *start(struct download *download, const struct url *url, int64_t timeout_ms)
{
    struct transfer *transfer = &download->transfer;
    LH_TRY(transfer_make_multi(&download->multi));
    LH_TRY(transfer_prepare(transfer, url, timeout_ms));
    TRANSFER_SET(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    TRANSFER_SET(transfer, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    TRANSFER_SET(transfer, CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_PER_SECOND);
    TRANSFER_SET(transfer, CURLOPT_WRITEFUNCTION, take);
    TRANSFER_SET(transfer, CURLOPT_WRITEDATA, download);
    return curl_multi_add_handle(download->multi, transfer->easy) ? lh_error_no_memory() : NULL;
}

static struct lh_error *judge(const struct download *download, CURLcode result)
{
    if (download->failure)
        return lh_error_new(download->failure->code, "%s", download->failure->message);
    long status = status_of(download);
    if (status == HTTP_NOT_FOUND)
        return lh_error_new(LH_NOT_FOUND, "it has no such file");
    if (status > HTTP_OK)
        return lh_error_new(LH_FAILED, "HTTP %ld%s", status,
                            status / 100 == 3 ? " (a redirect, which is not followed)" : "");
    if (!result)
        return NULL;
    char why[CURL_ERROR_SIZE];
    transfer_explain(&download->transfer, result, why, sizeof why);
    return lh_error_new(LH_UNAVAILABLE, "%s", why);
}

struct lh_error *download(const struct url *url, int64_t timeout_ms, const atomic_bool *is_stopping,
                          int fd)
{
    LH_AUTO(download_deinit) struct download download = {.fd = fd};
    LH_TRY(start(&download, url, timeout_ms));
    while (!*is_stopping) {
        int count;
        CURLMcode failure = curl_multi_perform(download.multi, &count);
        const CURLMsg *ended = curl_multi_info_read(download.multi, &count);
        if (ended)
            return judge(&download, ended->data.result);
        if (failure || (failure = curl_multi_poll(download.multi, NULL, 0, POLL_MS, NULL)))
            return lh_error_new(LH_FAILED, "libcurl: %s", curl_multi_strerror(failure));
    }
    return lh_error_new(LH_UNAVAILABLE, "the server is stopping");
}
