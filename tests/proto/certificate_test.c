// Certificates, and the tokens and folders that carry them.
#include <openssl/ec.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "proto/certificate.h"
#include "proto/token.h"
#include "proto/x509.h"
#include "tests/proto/link_fixture.h"

static int days_valid(const char *pem)
{
    LH_AUTO(lh_x509_release) X509 *certificate = NULL;
    assert_ok(lh_x509_read(pem, &certificate));
    int days = 0, seconds;
    assert_true(ASN1_TIME_diff(&days, &seconds, X509_get0_notBefore(certificate),
                               X509_get0_notAfter(certificate)));
    return days;
}

TEST(a_ca_lasts_twenty_years_and_what_it_issues_one)
{
    struct lh_authority authority = test_authority();
    assert_int_equal(days_valid(authority.certificate), 7305 + 1);
    assert_int_equal(days_valid(test_credentials(&authority, LH_ROLE_AGENT).certificate), 365 + 1);
    assert_fails(lh_certificate_identity(authority.certificate, &(struct lh_identity){0}),
                 LH_MALFORMED, "lacks a role");
}

static struct lh_error *issue(const char *request, struct lh_identity to, char **certificate)
{
    struct lh_authority authority = test_authority();
    return lh_authority_certify(test_arena(), &authority, request, &to, lh_now_unix_ms(),
                                lh_now_unix_ms(), certificate);
}

/// A request that asks to be a server.
static char *make_request(const char *curve, bool is_signed_by_its_key)
{
    LH_AUTO(lh_key_release) EVP_PKEY *key = EVP_EC_gen(curve);
    LH_AUTO(lh_key_release) EVP_PKEY *other = EVP_EC_gen(curve);
    LH_AUTO(lh_request_release) X509_REQ *request = X509_REQ_new();
    assert_true(X509_NAME_add_entry_by_txt(X509_REQ_get_subject_name(request), "OU", MBSTRING_UTF8,
                                           (const unsigned char *)"server", -1, -1, 0));
    assert_true(X509_REQ_set_pubkey(request, key));
    assert_true(X509_REQ_sign(request, is_signed_by_its_key ? key : other, EVP_sha256()));
    char *pem = NULL;
    assert_ok(lh_request_write(test_arena(), request, &pem));
    return pem;
}

TEST(the_issuer_alone_chooses_role_and_name)
{
    struct lh_identity to = {.role = LH_ROLE_VIEWER}, named;
    memset(to.name, 'n', LH_MAX_NAME_BYTES);
    char *certificate = NULL;
    assert_ok(issue(make_request("P-256", true), to, &certificate));
    assert_ok(lh_certificate_identity(certificate, &named));
    assert_int_equal(named.role, LH_ROLE_VIEWER);
    assert_string_equal(named.name, to.name);
}

TEST(a_bad_request_gets_no_certificate)
{
    struct lh_identity to = {LH_ROLE_AGENT, "node"};
    char *certificate, *good = make_request("P-256", true);
    assert_fails(issue("", to, &certificate), LH_MALFORMED, "not a certificate request");
    assert_fails(issue(test_text("%.100s", good), to, &certificate), LH_MALFORMED, "PEM");
    char *encrypted = test_text("-----BEGIN CERTIFICATE REQUEST-----\nProc-Type: 4,ENCRYPTED\n"
                                "DEK-Info: AES-128-CBC,%032d\n%s",
                                0, strchr(good, '\n'));
    assert_fails(issue(encrypted, to, &certificate), LH_MALFORMED, "PEM");
    assert_fails(issue(make_request("P-256", false), to, &certificate), LH_MALFORMED, "not signed");
    assert_fails(issue(make_request("P-384", true), to, &certificate), LH_UNSUPPORTED, "P-256");
    assert_fails(issue(good, (struct lh_identity){LH_ROLE_AGENT, "a/OU=server"}, &certificate),
                 LH_USAGE, "not a name");
    assert_fails(issue(good, (struct lh_identity){LH_ROLE_NONE, "a"}, &certificate), LH_USAGE,
                 "role");
}

TEST(a_token_is_one_plain_word_that_pins_the_ca)
{
    struct lh_authority authority = test_authority();
    struct lh_token token, other, parsed;
    struct lh_fingerprint fingerprint;
    assert_ok(lh_token_create(&authority, &token));
    assert_ok(lh_token_create(&authority, &other));
    assert_memory_not_equal(token.secret, other.secret, sizeof token.secret);
    assert_ok(lh_certificate_fingerprint(authority.certificate, &fingerprint));
    assert_memory_equal(&token.authority, &fingerprint, sizeof fingerprint);
    struct lh_token_text text = lh_token_format(&token);
    assert_int_equal(strspn(text.text, "abcdefhl0123456789_"), strlen(text.text));
    assert_ok(lh_token_parse(text.text, &parsed));
    assert_memory_equal(&parsed, &token, sizeof token);
}

TEST(a_damaged_token_is_refused_without_being_repeated)
{
    struct lh_token token = {0};
    struct lh_token_text text = lh_token_format(&token);
    const char *damaged[] = {"", text.text + 1, test_text("%.99s", text.text),
                             test_text("%s0", text.text), test_text("%.99sx", text.text)};
    for (size_t i = 0; i < LH_COUNT(damaged); i++) {
        struct lh_error *err = lh_token_parse(damaged[i], &token);
        assert_non_null(err);
        assert_lacks(err->message, "0000");
        assert_fails(err, LH_USAGE, "token");
    }
}

TEST(a_secret_is_kept_as_its_sha256)
{
    struct lh_fingerprint digest = lh_token_digest(lh_bytes_of_text("abc"));
    char hex[2 * sizeof digest + 1];
    lh_hex_encode((struct lh_bytes){digest.sha256, sizeof digest}, hex);
    assert_string_equal(hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

static char *saved_folder(struct lh_credentials *saved)
{
    struct lh_authority authority = test_authority();
    *saved = test_credentials(&authority, LH_ROLE_AGENT);
    char *folder = test_text("%s/not/yet", test_folder());
    assert_ok(lh_credentials_save(folder, saved));
    return folder;
}

TEST(credentials_come_back_and_only_their_owner_can_read_the_key)
{
    struct lh_credentials saved, loaded;
    char *folder = saved_folder(&saved);
    assert_ok(lh_credentials_load(test_arena(), folder, &loaded));
    assert_string_equal(loaded.server, saved.server);
    assert_string_equal(loaded.authority, saved.authority);
    assert_string_equal(loaded.certificate, saved.certificate);
    assert_string_equal(loaded.key, saved.key);
    struct stat status;
    assert_int_equal(stat(test_text("%s/identity.pem", folder), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static struct lh_error *load_with(const char *name, const char *contents)
{
    struct lh_credentials credentials;
    char *folder = saved_folder(&credentials), *path = test_text("%s/%s", folder, name);
    if (contents)
        assert_ok(lh_file_replace(path, lh_bytes_of_text(contents), 0600));
    else
        assert_int_equal(unlink(path), 0);
    return lh_credentials_load(test_arena(), folder, &credentials);
}

TEST(a_damaged_folder_is_told_from_an_empty_one)
{
    assert_fails(load_with("identity.pem", NULL), LH_NOT_FOUND, "identity.pem");
    assert_fails(load_with("identity.pem", test_authority().certificate), LH_MALFORMED, "its key");
    assert_fails(load_with("ca.pem", NULL), LH_MALFORMED, "ca.pem");
    assert_fails(load_with("server", "https://host"), LH_MALFORMED, "/server: a URL is not");
    assert_ok(load_with("server", "host:1\r\n"));
    assert_ok(load_with("server", "\xef\xbb\xbf host:1 \n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ca_lasts_twenty_years_and_what_it_issues_one),
        cmocka_unit_test(the_issuer_alone_chooses_role_and_name),
        cmocka_unit_test(a_bad_request_gets_no_certificate),
        cmocka_unit_test(a_token_is_one_plain_word_that_pins_the_ca),
        cmocka_unit_test(a_damaged_token_is_refused_without_being_repeated),
        cmocka_unit_test(a_secret_is_kept_as_its_sha256),
        cmocka_unit_test(credentials_come_back_and_only_their_owner_can_read_the_key),
        cmocka_unit_test(a_damaged_folder_is_told_from_an_empty_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
