#include "dataplane/client/pending.h"

#include "base/allocate.h"

struct pending {
    struct list link;
    uint64_t id;
    struct client *client;
    struct chunk *gap;
    enum pending_place place;
    bool from_control;
    answer_handler *then;
};

static struct pending *pending_open(struct client *client, enum pending_place place,
                                    bool from_control)
{
    struct worker *worker = client->worker;
    struct pending *pending = allocate(sizeof *pending);
    *pending = (struct pending){.id = ++worker->last_pending_id,
                                .client = client,
                                .place = place,
                                .from_control = from_control};
    if (place == PENDING_IN_GAP)
        pending->gap = queue_leave_gap(client->reply.queue);
    if (place == PENDING_IN_GAP || place == PENDING_ASIDE)
        client_wait(client, WAIT_GAPS);
    list_append(&worker->pendings, &pending->link);
    client->pending_count++;
    client_wait(client, WAIT_ANSWER);
    return pending;
}

uint64_t pending_reserve(struct client *client, enum pending_place place)
{
    return pending_open(client, place, false)->id;
}

static void close_pending(struct pending *pending)
{
    pending->client->pending_count--;
    list_remove(&pending->link);
    free(pending);
}

static void answer(struct pending *pending, struct slice reply)
{
    struct client *client = pending->client;
    if (pending->place == PENDING_IN_GAP)
        queue_fill_gap(client->reply.queue, pending->gap, reply);
    else if (pending->place == PENDING_NEXT)
        queue_append(client->reply.queue, reply.data, reply.size);
    const char *space = memchr(reply.data, ' ', reply.size);
    if (reply.data[0] == '-' && space && pending->place != PENDING_ASIDE)
        worker_note_error(client->worker,
                          (struct slice){reply.data + 1, (size_t)(space - reply.data - 1)});
    close_pending(pending);
    if (client->pending_count == 0)
        client_resume(client, WAIT_ANSWER | WAIT_GAPS);
}

/* Takes the queue's bytes. The caller frees the data. */
static struct slice flatten(struct queue *queue)
{
    struct slice bytes = {allocate(queue->size), queue->size};
    queue_peek(queue, 0, (char *)bytes.data, bytes.size);
    queue_clear(queue);
    return bytes;
}

static void answer_through_handler(struct pending *pending, struct slice given)
{
    struct queue queue = {0};
    pending->then(pending->client, given,
                  &(struct reply){.queue = &queue, .protocol = pending->client->reply.protocol});
    struct slice reply = flatten(&queue);
    answer(pending, reply);
    free((char *)reply.data);
}

void pending_answer(struct worker *worker, uint64_t id, struct slice reply)
{
    LIST_EACH (node, &worker->pendings) {
        struct pending *pending = CONTAINER_OF(node, struct pending, link);
        if (pending->id != id)
            continue;
        if (pending->then && reply.data[0] != '-')
            answer_through_handler(pending, reply);
        else
            answer(pending, reply);
        return;
    }
}

void pending_ask_control(struct client *client, enum pending_place place, const struct slice *args,
                         size_t count, answer_handler *then)
{
    struct pending *pending = pending_open(client, place, true);
    pending->then = then;
    if (client->worker->server->control_id == 0) {
        answer(pending,
               SLICE("-ERR the control process is not running; start shunt-server again\r\n"));
        return;
    }
    struct buffer payload = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_append(&payload, &(uint32_t){(uint32_t)args[i].size}, sizeof(uint32_t));
        buffer_append(&payload, args[i].data, args[i].size);
    }
    mailbox_send(
        &client->worker->mailbox,
        (struct message){.type = MESSAGE_CALL, .id = pending->id, .number = client->reply.protocol},
        buffer_slice(&payload));
    buffer_free(&payload);
}

void pending_fail_control(struct worker *worker)
{
    LIST_EACH (node, &worker->pendings) {
        struct pending *pending = CONTAINER_OF(node, struct pending, link);
        if (pending->from_control)
            answer(pending, SLICE("-ERR the control process stopped before it answered\r\n"));
    }
}

void pending_forget(struct client *client)
{
    if (client->pending_count == 0)
        return;
    LIST_EACH (node, &client->worker->pendings) {
        struct pending *pending = CONTAINER_OF(node, struct pending, link);
        if (pending->client == client)
            close_pending(pending);
    }
}

static void finish_tour(struct worker *worker, struct tour *tour)
{
    struct queue queue = {0};
    tour->finish(tour, &(struct reply){.queue = &queue, .protocol = tour->protocol});
    struct slice reply = flatten(&queue);
    pending_answer(worker, tour->pending_id, reply);
    free((char *)reply.data);
    free(tour);
}

static void continue_tour(struct worker *worker, struct mail *mail)
{
    struct tour *tour = CONTAINER_OF(mail, struct tour, mail);
    tour->visit(worker, tour);
    if (worker->index == tour->origin) {
        finish_tour(worker, tour);
        return;
    }
    mail->core = (worker->index + 1) % worker->server->core_count;
    mail_post(worker, mail);
}

void tour_start(struct client *client, enum pending_place place, struct tour *tour)
{
    struct worker *worker = client->worker;
    tour->origin = worker->index;
    tour->protocol = client->reply.protocol;
    tour->pending_id = pending_reserve(client, place);
    tour->mail = (struct mail){.deliver = continue_tour,
                               .core = (worker->index + 1) % worker->server->core_count};
    mail_post(worker, &tour->mail);
}

static void confirm(struct tour *tour, struct reply *reply)
{
    (void)tour;
    reply_ok(reply);
}

void tour_start_plain(struct client *client, enum pending_place place,
                      void (*visit)(struct worker *worker, struct tour *tour))
{
    struct tour *tour = allocate(sizeof *tour);
    *tour = (struct tour){.visit = visit, .finish = confirm};
    tour_start(client, place, tour);
}
