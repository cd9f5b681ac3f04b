// Pyroscope's /ingest takes a pprof file. It gives one name to all of a file's values, so each
// service's series goes in a request of its own.
#include <inttypes.h>

#include "base/text.h"
#include "formats/formats.h"
#include "profile/memory.h"
#include "profile/series.h"
#include "remote/server.h"

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
#define SERVICE_CHARACTERS KEY_CHARACTERS "-/"

enum { REQUEST_TIMEOUT = 408, TOO_MANY_REQUESTS = 429, FIRST_SERVER_ERROR = 500 };

struct sender {
    struct endpoint *endpoint;
    const struct upload *upload;
    struct delivery *delivery;
    uint32_t part_count;
};

// Labels go in the form NAME{KEY=VALUE,KEY=VALUE}, which has no escapes.
static hst_status check(const struct endpoint *endpoint, const struct labels *labels,
                        hst_error *err)
{
    if (endpoint->options.list.count)
        return hst_fail(err, HST_INVALID, "%s: this URL takes nothing after a ?", endpoint->name);
    for (size_t i = 0; i < labels->list.count; i++) {
        struct label label = labels->list.items[i];
        if (label.key[strspn(label.key, KEY_CHARACTERS)] || text_starts_with(label.key, "__"))
            return hst_fail(err, HST_INVALID,
                            "Pyroscope takes only letters, digits, _ and . in a label's key, and "
                            "no __ at its start: '%s'",
                            label.key);
        if (strcmp(label.key, LABEL_SERVICE) != 0 && strpbrk(label.value, ",{}"))
            return hst_fail(err, HST_INVALID,
                            "Pyroscope takes no comma or brace in a label's value: '%s'",
                            label.value);
    }
    return HST_OK;
}

static void add_name(struct buffer *out, const struct upload *upload, const struct origin *origin)
{
    for (const char *next = profile_string(upload->profile, origin->service); *next; next++)
        buffer_add_byte(out, strchr(SERVICE_CHARACTERS, *next) ? (uint8_t)*next : '_');
    buffer_add_byte(out, '{');
    for (size_t i = 0; i < upload->labels.list.count; i++) {
        buffer_printf(out, "%s%s=", i ? "," : "", upload->labels.list.items[i].key);
        text_add_printable(out, upload->labels.list.items[i].value);
    }
    if (origin->container) {
        buffer_printf(out, "%s" LABEL_CONTAINER "=", upload->labels.list.count ? "," : "");
        text_add_printable(out, profile_string(upload->profile, origin->container));
    }
    buffer_add_byte(out, '}');
}

static void add_target(struct buffer *out, const struct sender *sender,
                       const struct upload_part *part)
{
    struct buffer name = { 0 };
    add_name(&name, sender->upload, part->origin);
    buffer_printf(out, "%s/ingest?name=", sender->endpoint->path);
    http_add_encoded(out, buffer_string(&name));
    buffer_printf(out, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=hotstack",
                  upload_start_ns(sender->upload) / NS_PER_SECOND,
                  (upload_end_ns(sender->upload) + NS_PER_SECOND - 1) / NS_PER_SECOND);
    if (series_name_is_level(profile_series_name(&part->view)))
        buffer_add_string(out, "&aggregationType=average");
    out->failed |= name.failed;
    buffer_fini(&name);
}

static hst_status post_part(struct sender *sender, const struct upload_part *part, hst_error *err)
{
    struct profile view = part->view;
    view.info.start_unix_ns = (int64_t)upload_start_ns(sender->upload);
    view.info.duration_ns = upload_end_ns(sender->upload) - upload_start_ns(sender->upload);
    struct buffer body = { 0 };
    struct buffer target = { 0 };
    add_target(&target, sender, part);
    struct export_options options = { .types_lack_colons = true };
    hst_status status = encode_pprof(&view, &options, err, &body);
    struct http_request request = { .target = buffer_string(&target),
                                    .content_type = "application/octet-stream",
                                    .body = buffer_bytes(&body) };
    if (status == HST_OK && target.failed)
        status = hst_fail_memory(err);
    if (status == HST_OK)
        status = http_post(sender->endpoint, &request, err, &sender->delivery->response);
    buffer_fini(&body);
    buffer_fini(&target);
    return status;
}

static hst_status send_part(void *context, const struct upload_part *part, hst_error *err)
{
    struct sender *sender = context;
    struct delivery *delivery = sender->delivery;
    if (sender->part_count++ < delivery->parts_done)
        return HST_OK;
    hst_status status = post_part(sender, part, err);
    long answer = delivery->response.status;
    delivery->may_retry =
        status == HST_NO_MEMORY ||
        (status == HST_IO && (answer == 0 || answer == REQUEST_TIMEOUT ||
                              answer == TOO_MANY_REQUESTS || answer >= FIRST_SERVER_ERROR));
    if (delivery->may_retry)
        return status;
    if (status != HST_OK)
        delivery->rejection = *err;
    delivery->parts_done++;
    return HST_OK;
}

static hst_status send_upload(void *state, struct endpoint *endpoint, const struct upload *upload,
                              hst_error *err, struct delivery *delivery)
{
    (void)state;
    struct sender sender = { endpoint, upload, delivery, 0 };
    return upload_visit_parts(upload, send_part, &sender, err);
}

const struct server_type pyroscope_server = {
    .name = "pyroscope",
    .check = check,
    .send = send_upload,
};
