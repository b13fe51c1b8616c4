#include "proto/mark.h"

#include <endian.h>

// Under 2.25, where a random UUID needs no registration.
static const char mark_oid[] = "2.25.208637214590173946286415837905162483517";

// The value is DER: an OCTET STRING of the two numbers, big-endian.
enum { HEADER_BYTES = 2, VALUE_BYTES = HEADER_BYTES + 2 * sizeof(uint64_t) };

static const uint8_t header[HEADER_BYTES] = {V_ASN1_OCTET_STRING, VALUE_BYTES - HEADER_BYTES};

bool lh_mark_add(X509 *certificate, struct lh_mark mark)
{
    const uint64_t numbers[] = {htobe64(mark.fleet), htobe64((uint64_t)mark.joined_unix_ms)};
    uint8_t bytes[VALUE_BYTES];
    memcpy(mempcpy(bytes, header, sizeof header), numbers, sizeof numbers);
    ASN1_OBJECT *oid = OBJ_txt2obj(mark_oid, 1);
    ASN1_OCTET_STRING *value = ASN1_OCTET_STRING_new();
    X509_EXTENSION *extension = NULL;
    if (oid && value && ASN1_OCTET_STRING_set(value, bytes, sizeof bytes))
        extension = X509_EXTENSION_create_by_OBJ(NULL, oid, mark.fleet != 0, value);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    ASN1_OCTET_STRING_free(value);
    ASN1_OBJECT_free(oid);
    return is_added;
}

bool lh_mark_read(const X509 *certificate, struct lh_mark *mark)
{
    ASN1_OBJECT *oid = OBJ_txt2obj(mark_oid, 1);
    int index = oid ? X509_get_ext_by_OBJ(certificate, oid, -1) : -1;
    ASN1_OBJECT_free(oid);
    if (index < 0)
        return false;
    const ASN1_OCTET_STRING *value = X509_EXTENSION_get_data(X509_get_ext(certificate, index));
    const uint8_t *bytes = ASN1_STRING_get0_data(value);
    if (ASN1_STRING_length(value) != VALUE_BYTES || memcmp(bytes, header, sizeof header) != 0)
        return false;
    uint64_t numbers[2];
    memcpy(numbers, bytes + sizeof header, sizeof numbers);
    *mark = (struct lh_mark){be64toh(numbers[0]), (int64_t)be64toh(numbers[1])};
    return true;
}

int64_t lh_asn1_unix_ms(const ASN1_TIME *time)
{
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * LH_SECOND_MS : 0;
}

struct lh_term lh_x509_term(const X509 *certificate)
{
    struct lh_mark mark;
    return (struct lh_term){
        .joined_unix_ms = lh_mark_read(certificate, &mark) ? mark.joined_unix_ms : 0,
        .issued_unix_ms = lh_asn1_unix_ms(X509_get0_notBefore(certificate)) + LH_BACKDATED_MS,
        .expires_unix_ms = lh_asn1_unix_ms(X509_get0_notAfter(certificate)),
    };
}
