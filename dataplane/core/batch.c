#include "dataplane/core/batch.h"

#include "base/allocate.h"

/* How much of one client's backlog is run before the others, and the port, have their turn. */
enum { BACKLOG_SLICE_BYTES = 16 * 1024 };

void batch_open(struct batch *batch, struct worker *worker)
{
    call_open(&batch->call, worker);
}

void batch_close(struct batch *batch)
{
    call_close(&batch->call);
}

static bool is_owned(const struct staged *staged)
{
    return staged->request != &staged->in_place;
}

static struct request *take_request(struct staged *staged)
{
    return is_owned(staged) ? staged->request : request_copy(staged->request);
}

static void spill_piece(struct piece *piece)
{
    client_keep_input(piece->client, piece->bytes);
    piece->bytes.size = 0;
}

void batch_spill(struct batch *batch)
{
    while (batch->next_staged < batch->staged_count) {
        struct staged *staged = &batch->staged[batch->next_staged++];
        client_keep_request(staged->client, take_request(staged));
    }
    /* The nested turn may free these clients, so the pieces are finished with here. */
    for (; !batch->from_backlog && batch->next_piece < batch->piece_count; batch->next_piece++)
        spill_piece(&batch->pieces[batch->next_piece]);
}

void batch_add_copy(struct batch *batch, struct client *client, struct slice bytes)
{
    for (size_t i = 0; i < batch->piece_count; i++) {
        if (batch->pieces[i].client == client)
            spill_piece(&batch->pieces[i]);
    }
    client_keep_input(client, bytes);
}

/* A parked request goes back to the front: if it yielded first, others may be waiting behind it. */
static void park(struct client *client, struct request *request)
{
    request->next = client->requests;
    client->requests = request;
    if (!request->next)
        client->last_request = request;
    client_defer(client);
}

/* Each step has a short loop of its own. A prefetch that misses the TLB holds its place in the
 * CPU's window, so only those that stand close together overlap. */
static void prefetch_keys(struct batch *batch)
{
    struct store *store = batch->call.access.store;
    struct lookup {
        const struct bucket *bucket;
        uint64_t hash;
    } lookups[BATCH_COMMANDS];
    size_t count = 0, overflowed = 0;
    for (size_t i = 0; i < batch->staged_count; i++) {
        const struct plan *plan = &batch->staged[i].plan;
        if (likely(plan->has_key)) {
            const struct key *key = &plan->key;
            prefetch(&store->partitions[key->partition].latch);
            lookups[count] = (struct lookup){
                index_prefetch_bucket(&store_keyset(store, key)->index, key->hash), key->hash};
            count += lookups[count].bucket != NULL;
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct lookup lookup = lookups[i];
        if ((lookup.bucket = index_prefetch_entry(lookup.bucket, lookup.hash)))
            lookups[overflowed++] = lookup;
    }
    for (size_t i = 0; i < overflowed; i++)
        index_prefetch_entry(lookups[i].bucket, lookups[i].hash);
}

static void execute(struct batch *batch)
{
    prefetch_keys(batch);
    while (batch->next_staged < batch->staged_count) {
        struct staged *staged = &batch->staged[batch->next_staged++];
        struct client *client = staged->client;
        if (unlikely(client_is_stopped(client)))
            client_keep_request(client, take_request(staged));
        else if (unlikely(!dispatch(&batch->call, client, staged->request, &staged->plan)))
            park(client, take_request(staged));
        else if (unlikely(is_owned(staged)))
            request_free(staged->request);
        client_touch(client);
    }
    batch->staged_count = batch->next_staged = batch->arg_count = 0;
}

static struct resp_limits limits_for(const struct client *client)
{
    const struct settings *settings = &client->worker->settings;
    if (client->is_loader || client->is_mover)
        return (struct resp_limits){.bulk_bytes = INT64_MAX / 8,
                                    .request_bytes = SIZE_MAX,
                                    .only_arrays = client->is_primary};
    return (struct resp_limits){.bulk_bytes = (size_t)settings->proto_max_bulk_len,
                                .request_bytes = (size_t)settings->client_query_buffer_limit,
                                .stranger = client_needs_password(client)};
}

/* NULL if the bytes ran out first, or held only a blank line. */
static NOINLINE struct request *parse_slowly(struct client *client, struct slice *bytes)
{
    if (!client->parser)
        client->parser = allocate_zeroed(sizeof *client->parser);
    struct resp_parser *parser = client->parser;
    if (parser->error[0]) {
        slice_advance(bytes, bytes->size);
        return NULL;
    }
    struct resp_limits limits = limits_for(client);
    struct request *request = NULL;
    enum resp_status status =
        resp_parser_feed(parser, bytes, &limits, &client->worker->heap, &request);
    /* The error is answered in its turn. The parser stays, to discard whatever follows. */
    if (status == RESP_MALFORMED)
        return request_new_malformed(slice_of(parser->error));
    if (status != RESP_INCOMPLETE) {
        resp_parser_clear(parser);
        free(parser);
        client->parser = NULL;
    }
    return request;
}

static void stage(struct batch *batch, struct client *client, struct slice *bytes, bool stranger)
{
    struct staged *staged = &batch->staged[batch->staged_count];
    struct slice *args = &batch->args[batch->arg_count];
    const char *start = bytes->data;
    size_t count = likely(!client->parser && !stranger)
                       ? resp_parse_in_place(bytes, args, BATCH_ARGS - batch->arg_count)
                       : 0;
    if (likely(count > 0)) {
        staged->in_place.count = count;
        staged->in_place.args = args;
        staged->in_place.sent = (struct slice){start, (size_t)(bytes->data - start)};
        staged->in_place.naming = NAMED_AS_SENT;
        staged->request = &staged->in_place;
        batch->arg_count += count;
    } else if (!(staged->request = parse_slowly(client, bytes))) {
        client_touch(client);
        return;
    }
    batch->staged_count++;
    staged->client = client;
    dispatch_plan(&staged->plan, staged->request, client);
}

void batch_run(struct batch *batch)
{
    while (batch->next_piece < batch->piece_count) {
        struct piece *piece = &batch->pieces[batch->next_piece];
        struct client *client = piece->client;
        if (piece->bytes.size == 0) {
            batch->next_piece++;
        } else if (unlikely(client_is_stopped(client))) {
            if (batch->from_backlog)
                break;
            spill_piece(piece);
        } else {
            /* What a stranger may send next depends on whether this command lets it in. */
            bool stranger = client_needs_password(client);
            stage(batch, client, &piece->bytes, stranger);
            if (unlikely(batch->staged_count == BATCH_COMMANDS ||
                         batch->arg_count > BATCH_ARGS / 2 || stranger))
                execute(batch);
        }
    }
    execute(batch);
    batch->piece_count = batch->next_piece = 0;
}

/* False if the first of them parked again, and got no further. */
static bool run_requests(struct batch *batch, struct client *client)
{
    for (bool ran = false; client->requests && !client_is_stopped(client); ran = true) {
        struct request *request = client->requests;
        client->requests = request->next;
        struct plan plan = {0};
        dispatch_plan(&plan, request, client);
        struct progress before = client->progress;
        if (!dispatch(&batch->call, client, request, &plan)) {
            park(client, request);
            return ran || memcmp(&before, &client->progress, sizeof before) != 0;
        }
        request_free(request);
    }
    return true;
}

static void run_backlog(struct batch *batch, struct client *client)
{
    struct slice front = queue_front(&client->input);
    front.size = LESSER(front.size, (size_t)BACKLOG_SLICE_BYTES);
    batch_add(batch, client, front);
    batch->from_backlog = true;
    batch_run(batch);
    batch->from_backlog = false;
    queue_drop(&client->input, front.size - batch->pieces[0].bytes.size);
    if (client->input.size == 0)
        queue_clear(&client->input);
}

bool batch_run_ready(struct batch *batch)
{
    struct worker *worker = batch->call.worker;
    uint64_t turn = worker->turn;
    bool progressed = false;
    while (!list_is_empty(&worker->ready)) {
        struct client *client = LIST_FRONT(&worker->ready, struct client, ready);
        if (client->ready_since_turn >= turn)
            break;
        list_remove(&client->ready);
        if ((client->waits & ~WAIT_SYNC_OPEN) != WAIT_TURN)
            continue;

        client->waits &= ~WAIT_TURN;
        progressed |= run_requests(batch, client);
        if (client->input.size > 0 && !client_is_stopped(client))
            run_backlog(batch, client);
        if (client->requests || client->input.size > 0)
            client_defer(client);
        client_touch(client);
    }
    return progressed;
}
