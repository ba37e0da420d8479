#include "tools/ctl/cluster/contact.h"

#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/allocate.h"
#include "base/number.h"
#include "control/stats/info_text.h"

enum {
    /* For what a healthy node gets over by itself: a slow request to etcd, or a lagging watch. */
    HICCUP_S = 10,
    ANSWER_LIMIT_S = 30,
    SHORTEST_ID = 4,
};

struct endpoint {
    char host[NI_MAXHOST];
    int port;
};

static struct endpoint parse_address(const char *address)
{
    const char *colon = strrchr(address, ':');
    struct slice host = {address, colon ? (size_t)(colon - address) : 0};
    bool has_brackets = host.size > 2 && address[0] == '[' && colon[-1] == ']';
    if (has_brackets)
        host = (struct slice){address + 1, host.size - 2};
    int64_t port;
    if (host.size == 0 || host.size >= NI_MAXHOST ||
        (!has_brackets && memchr(host.data, ':', host.size)) ||
        !number_parse_integer(slice_of(colon + 1), &port) || port < 1 || port > UINT16_MAX)
        ctl_exit(CTL_USAGE, "'%s' is no address; write HOST:PORT, or [IPV6]:PORT", address);
    struct endpoint endpoint = {.port = (int)port};
    memcpy(endpoint.host, host.data, host.size);
    return endpoint;
}

void contact_check_address(const char *address)
{
    parse_address(address);
}

static bool is_error(const redisReply *reply, const char *start)
{
    return reply && reply->type == REDIS_REPLY_ERROR &&
           strncmp(reply->str, start, strlen(start)) == 0;
}

/* What a reply that is missing, or is an error, means. */
static enum ctl_status explain(const struct contact *contact, struct buffer *why)
{
    const redisReply *reply = contact->session.reply;
    const char *name = contact->name;
    if (!reply) {
        buffer_printf(why, "%s didn't answer (%s); see that it is running, and run this again",
                      name, session_failure(&contact->session));
        return CTL_UNREACHABLE;
    }
    if (is_error(reply, "DENIED")) {
        buffer_printf(why,
                      "%s is in protected mode, and serves only its own host; give every node "
                      "\"requirepass\" and \"masterauth\", or on a trusted network "
                      "\"protected-mode no\"",
                      name);
        return CTL_UNREACHABLE;
    }
    if (is_error(reply, "NOAUTH") || is_error(reply, "WRONGPASS")) {
        buffer_printf(why, "%s %s; put the password in SHUNT_PASSWORD, and any user in --user",
                      name, is_error(reply, "NOAUTH") ? "needs a password" : "refused the login");
        return CTL_UNREACHABLE;
    }
    if (is_error(reply, "ERR unknown command"))
        buffer_printf(why, "%s has no SHUNT.CLUSTER: it isn't Shunt, or rename-command hides that",
                      name);
    else if (is_error(reply, "ERR This instance has cluster support disabled"))
        buffer_printf(why,
                      "%s isn't cluster-enabled; restart it with \"cluster-enabled yes\" and "
                      "\"cluster-etcd URL\"",
                      name);
    else if (is_error(reply, ""))
        buffer_printf(why, "%s: %s", name, reply->str + (is_error(reply, "ERR ") ? 4 : 0));
    else
        buffer_printf(why, "%s gave a reply that no Shunt node would", name);
    return CTL_FAILED;
}

static _Noreturn void exit_explaining(const struct contact *contact)
{
    struct buffer why = {0};
    enum ctl_status status = explain(contact, &why);
    ctl_exit(status, "%s", why.data);
}

static bool read_view(struct contact *contact)
{
    const struct slice args[] = {SLICE("SHUNT.CLUSTER"), SLICE("STATUS")};
    const redisReply *reply = session_try(&contact->session, args, LENGTH(args));
    return reply && reply->type == REDIS_REPLY_STRING &&
           view_parse(&contact->view, reply_slice(reply));
}

static bool greet(struct contact *contact)
{
    const redisReply *reply = session_try(&contact->session, &SLICE("PING"), 1);
    if (!reply || is_error(reply, "DENIED"))
        return false;
    contact->needs_password = is_error(reply, "NOAUTH");
    return session_log_in(&contact->session, contact->ctl);
}

enum ctl_status contact_dial(struct contact *contact, const struct ctl *ctl, const char *address,
                             long answer_limit_s, struct buffer *why)
{
    struct endpoint endpoint = parse_address(address);
    struct timeval limit = {answer_limit_s};
    *contact = (struct contact){.ctl = ctl};
    buffer_printf(&contact->session.name, "%s", address);
    contact->name = contact->session.name.data;
    redisContext *context = contact->session.context = redisConnectWithTimeout(
        endpoint.host, endpoint.port, (struct timeval){LESSER(limit.tv_sec, (long)HICCUP_S)});
    enum ctl_status status = CTL_OK;
    if (context->err) {
        buffer_printf(why,
                      "can't connect to %s (%s); see that it is running, and that this host has a "
                      "route to it",
                      address, context->errstr);
        status = CTL_UNREACHABLE;
    } else if (redisSetTimeout(context, limit) != REDIS_OK || !greet(contact)) {
        status = explain(contact, why);
    }
    if (status != CTL_OK)
        contact_close(contact);
    return status;
}

enum ctl_status contact_try(struct contact *contact, const struct ctl *ctl, const char *address,
                            long answer_limit_s, struct buffer *why)
{
    enum ctl_status status = contact_dial(contact, ctl, address, answer_limit_s, why);
    if (status == CTL_OK && !read_view(contact)) {
        status = explain(contact, why);
        contact_close(contact);
    }
    return status;
}

void contact_open(struct contact *contact, const struct ctl *ctl, const char *address)
{
    struct buffer why = {0};
    enum ctl_status status = contact_try(contact, ctl, address, ANSWER_LIMIT_S, &why);
    if (status != CTL_OK)
        ctl_exit(status, "%s", why.data);
}

void contact_open_entry(struct contact *contact, const struct ctl *ctl)
{
    const char *address = ctl_option(ctl, "node");
    patience_start(ctl); /* Wrong usage is named before anything is tried. */
    if (address && ctl->socket_path)
        ctl_exit(CTL_USAGE, "give --node or -s, and not both");
    if (address) {
        contact_open(contact, ctl, address);
        return;
    }
    *contact = (struct contact){.ctl = ctl, .session = session_open(ctl)};
    contact->name = contact->session.name.data;
    redisSetTimeout(contact->session.context, (struct timeval){ANSWER_LIMIT_S});
    contact_refresh(contact);
}

void contact_close(struct contact *contact)
{
    session_close(&contact->session);
    view_free(&contact->view);
    *contact = (struct contact){0};
}

void contact_refresh(struct contact *contact)
{
    if (!read_view(contact))
        exit_explaining(contact);
}

static struct patience brief_patience(const struct contact *contact)
{
    struct patience patience = patience_start(contact->ctl);
    patience.limit_s = LESSER(patience.limit_s, (long)HICCUP_S);
    return patience;
}

void contact_require_etcd(struct contact *contact)
{
    const struct view *view = &contact->view;
    for (struct patience patience = brief_patience(contact);
         view->revision == 0 || view->etcd_error[0]; contact_refresh(contact)) {
        if (!patience_wait(&patience))
            ctl_exit(CTL_FAILED,
                     "%s can't use etcd (%s); see that most of etcd's members are up, and that "
                     "this node's \"cluster-etcd\" names them",
                     contact->name, view->etcd_error[0] ? view->etcd_error : "no answer yet");
    }
}

void contact_require_same_cluster(struct contact *contact, const struct contact *other)
{
    if (strcmp(contact->view.name, other->view.name) != 0)
        ctl_exit(CTL_FAILED,
                 "%s is a node of the cluster '%s', and %s of '%s'; give them the same "
                 "\"cluster-name\"",
                 other->name, other->view.name, contact->name, contact->view.name);
    for (struct patience patience = brief_patience(contact);
         !view_node(&contact->view, other->view.self.id); contact_refresh(contact)) {
        if (!patience_wait(&patience))
            ctl_exit(CTL_FAILED,
                     "%s and %s use different etcd clusters; give them the same \"cluster-etcd\"",
                     other->name, contact->name);
    }
}

void contact_await_revision(struct contact *contact, double revision)
{
    for (struct patience patience = patience_start(contact->ctl); contact->view.revision < revision;
         contact_refresh(contact)) {
        if (!patience_wait(&patience))
            ctl_exit(
                CTL_FAILED,
                "%s hasn't heard the latest from etcd in %ld s; see its log, and run this again",
                contact->name, patience.limit_s);
    }
}

bool contact_change(struct contact *contact, const struct patience *patience, const char *format,
                    ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) < 0)
        allocate_failed(strlen(format));
    va_end(arguments);
    struct slice *args = allocate((strlen(line) + 1) * sizeof *args);
    size_t count = 0;
    args[count++] = SLICE("SHUNT.CLUSTER");
    for (struct slice rest = slice_of(line); rest.size > 0;)
        args[count++] = slice_take_until(&rest, ' ');
    const redisReply *reply = session_try(&contact->session, args, count);
    free(args);
    free(line);

    bool is_done = reply && reply->type == REDIS_REPLY_STATUS;
    bool may_pass = is_error(reply, "TRYAGAIN") || is_error(reply, "CLUSTERDOWN") ||
                    is_error(reply, "LOADING") || is_error(reply, "BUSY");
    if (!is_done && !(may_pass && patience_wait(patience)))
        exit_explaining(contact);
    contact_refresh(contact);
    return is_done;
}

struct sharing contact_sharing(struct contact *contact, unsigned shard_count)
{
    double cores = info_figure(session_info(&contact->session, "server"), "cores");
    return (struct sharing){shard_count, (unsigned)cores, contact->view.has_core_endpoints};
}

struct search {
    const char *name;
    struct addrinfo *addresses; /* NULL if the name is an id. */
    int port;
};

static bool matches(const struct search *search, const struct view_node *node)
{
    if (!search->addresses)
        return strncasecmp(node->id, search->name, strlen(search->name)) == 0;
    struct endpoint announced = parse_address(node->address);
    for (const struct addrinfo *next = search->addresses; next; next = next->ai_next) {
        char host[NI_MAXHOST];
        if (getnameinfo(next->ai_addr, next->ai_addrlen, host, sizeof host, NULL, 0,
                        NI_NUMERICHOST) == 0 &&
            strcmp(host, announced.host) == 0 && search->port == announced.port)
            return true;
    }
    return false;
}

static void search_among(const struct search *search, const struct view_node *nodes, unsigned count,
                         const struct view_node **found)
{
    for (const struct view_node *node = nodes; node < nodes + count; node++) {
        if (!matches(search, node))
            continue;
        if (*found)
            ctl_exit(CTL_FAILED, "%s could be the node %s or %s; give one of these ids",
                     search->name, (*found)->id, node->id);
        *found = node;
    }
}

/* It needn't be running, so it is looked for in the map and not asked. */
const struct view_node *contact_find(const struct contact *contact, const char *name)
{
    struct search search = {name};
    if (strlen(name) < SHORTEST_ID || name[strspn(name, "0123456789abcdefABCDEF")]) {
        struct endpoint endpoint = parse_address(name);
        int status = getaddrinfo(endpoint.host, NULL,
                                 &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &search.addresses);
        if (status != 0)
            ctl_exit(CTL_FAILED, "can't look up %s: %s", endpoint.host, gai_strerror(status));
        search.port = endpoint.port;
    }
    const struct view *view = &contact->view;
    const struct view_node *found = NULL;
    VIEW_EACH_SHARD (shard, view)
        search_among(&search, shard->nodes, shard->node_count, &found);
    if (!found)
        search_among(&search, view->spares, view->spare_count, &found);
    if (search.addresses)
        freeaddrinfo(search.addresses);
    if (!found)
        ctl_exit(CTL_FAILED,
                 "the cluster '%s' has no node %s; \"shuntctl cluster status\" lists them",
                 view->name, name);
    return found;
}
