#include "server/web/metrics/exposition.h"

#include <stdio.h>

#include "base/text.h"

void exposition_deinit(struct exposition *out)
{
    lh_buffer_deinit(&out->text);
}

void exposition_family(struct exposition *out, const char *name, const char *type, const char *help)
{
    out->family = name;
    lh_buffer_printf(&out->text, "# HELP leakhound_%1$s %2$s\n# TYPE leakhound_%1$s %3$s\n", name,
                     help, type);
}

/// Cleaning comes after the cut, which may split a character, and leaves no newline to escape.
static void put_value(struct lh_buffer *text, const char *value)
{
    char clean[EXPOSITION_MOST_LABEL_BYTES + 1];
    snprintf(clean, sizeof clean, "%s", value ? value : "");
    lh_text_clean(clean);
    for (const char *at = clean; *at; at++) {
        if (*at == '"' || *at == '\\')
            lh_buffer_append_text(text, "\\");
        lh_buffer_append(text, at, 1);
    }
}

void exposition_part(struct exposition *out, const char *suffix, const struct metric_label *labels,
                     double value)
{
    lh_buffer_printf(&out->text, "leakhound_%s%s", out->family, suffix);
    for (const struct metric_label *label = labels; label && label->name; label++) {
        lh_buffer_printf(&out->text, "%c%s=\"", label == labels ? '{' : ',', label->name);
        put_value(&out->text, label->value);
        lh_buffer_append_text(&out->text, label[1].name ? "\"" : "\"}");
    }
    lh_buffer_printf(&out->text, " %.15g\n", value);
}

void exposition_sample(struct exposition *out, const struct metric_label *labels, double value)
{
    exposition_part(out, "", labels, value);
}

void exposition_gauge(struct exposition *out, const char *name, const char *help, double value)
{
    exposition_family(out, name, "gauge", help);
    exposition_sample(out, NULL, value);
}

void exposition_counter(struct exposition *out, const char *name, const char *help, double value)
{
    exposition_family(out, name, "counter", help);
    exposition_sample(out, NULL, value);
}
