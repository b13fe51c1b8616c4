// An HTTP server on loopback that keeps every request, on a thread of the test program.
#pragma once

#include "tests/support/check.h"

struct http_receiver;

/// It lasts until the test program ends.
struct http_request {
    const char *head; // the request line and headers
    const char *body;
    int status; // that it was answered with
};

/// In place of a status: the connection is held open, unanswered, until the receiver stops.
enum { HTTP_NO_ANSWER = 0 };

/// It answers 200 until told otherwise.
struct http_receiver *http_receiver_start(void);
void http_receiver_stop(struct http_receiver *receiver);

/// "http://127.0.0.1:PORT", with no path.
const char *http_receiver_url(const struct http_receiver *receiver);

/// How to answer from now on. Each of `headers` ends in "\r\n". Both texts are borrowed.
void http_receiver_answer(struct http_receiver *receiver, int status, const char *headers,
                          const char *body);

size_t http_receiver_count(struct http_receiver *receiver);

/// Waits for the request with this index, counted from 0.
struct http_request http_receiver_await(struct http_receiver *receiver, size_t index);

/// Waits for a request that has `words` in its body, and gives the first.
struct http_request http_receiver_await_words(struct http_receiver *receiver, const char *words);

/// The value of a header, or NULL.
char *http_header(struct http_request request, const char *name);
