/* Directives for core endpoints and the cluster. */
#include "control/config/cluster.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "control/config/directive.h"

static bool lacks_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    bool lacks = curl_url_get(url, part, &text, 0) != CURLUE_OK;
    curl_free(text);
    return lacks;
}

static bool check_url(const char *text, struct buffer *why)
{
    CURLU *url = curl_url();
    bool is_http = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    bool is_sound = is_http && curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
                    lacks_part(url, CURLUPART_QUERY) && lacks_part(url, CURLUPART_FRAGMENT);
    bool has_login = !lacks_part(url, CURLUPART_USER);
    curl_url_cleanup(url);
    if (has_login)
        return REFUSE(why, "give the login in cluster-etcd-user and cluster-etcd-password");
    return is_sound || REFUSE(why, "each URL must be like http://HOST:2379 or https://HOST:2379");
}

static bool parse_urls(const struct directive *directive, const char *value, void *field,
                       struct buffer *why)
{
    struct buffer list = {0};
    char *copy = strdup(value), *rest = copy;
    bool is_sound = true;
    unsigned count = 0;
    for (char *url; is_sound && (url = strtok_r(rest, ", ", &rest));) {
        is_sound = ++count <= ETCD_URL_LIMIT
                       ? check_url(url, why)
                       : REFUSE(why, "there may be at most %d URLs", ETCD_URL_LIMIT);
        size_t size = strlen(url);
        buffer_printf(&list, "%s%.*s", list.size ? "," : "", (int)size - (url[size - 1] == '/'),
                      url);
    }
    is_sound = is_sound && text_syntax.parse(directive, list.data ? list.data : "", field, why);
    buffer_free(&list);
    free(copy);
    return is_sound;
}

static bool parse_name(const struct directive *directive, const char *value, void *field,
                       struct buffer *why)
{
    const char *end = value;
    while (isalnum((unsigned char)*end) || (*end && strchr("._-", *end)))
        end++;
    return end > value && !*end
               ? text_syntax.parse(directive, value, field, why)
               : REFUSE(why, "argument must be letters, digits, dots, dashes and underscores");
}

static bool parse_ip(const struct directive *directive, const char *value, void *field,
                     struct buffer *why)
{
    struct ip_address address;
    char text[IP_TEXT_LIMIT];
    if (*value && !ip_parse(value, &address))
        return REFUSE(why, "argument must be an IPv4 or IPv6 address");
    return text_syntax.parse(directive, *value ? ip_format(address, text) : "", field, why);
}

static const struct value_syntax urls_syntax = {parse_urls, value_format_text, .takes_words = true};
static const struct value_syntax name_syntax = {parse_name, value_format_text};
static const struct value_syntax ip_syntax = {parse_ip, value_format_text};

static bool finish_core_ports(struct config *config)
{
    struct network_settings *network = &config->settings.start.network;
    if (network->core_port_base == 0) {
        directive_forget_given(config, "core-port-base");
        if (network->has_core_endpoints)
            network->core_port_base = network->port + 1;
    }
    int64_t first = network->core_port_base, last = first + network->cores.count - 1;
    if (network->has_core_endpoints &&
        (last > UINT16_MAX || (first <= network->port && network->port <= last)))
        return log_failure("the cores' ports, %" PRId64 " to %" PRId64 ", must be below 65536 and "
                           "leave out \"port\"; set core-port-base",
                           first, last);
    return true;
}

bool cluster_config_finish(struct config *config)
{
    const struct start_settings *start = &config->settings.start;
    const struct etcd_config *etcd = &config->cluster.etcd;
    if (settings_have_map(start) && start->network.port == 0)
        return log_failure("cluster-enabled and core-endpoints need a \"port\" other than 0");
    if (!finish_core_ports(config))
        return false;
    if (!start->is_clustered)
        return !etcd->urls[0] ||
               log_failure("cluster-etcd is set, but not \"cluster-enabled yes\"");
    if (!etcd->urls[0])
        return log_failure("cluster-enabled needs cluster-etcd: Shunt's nodes agree through etcd, "
                           "and not by gossip");
    if (settings_say_replica(&config->settings.replication))
        return log_failure("replicaof is not allowed in a cluster; \"shuntctl cluster add\" "
                           "makes a node a replica");
    if (!etcd->user[0] != !etcd->password[0])
        return log_failure("cluster-etcd-user and cluster-etcd-password go together");
    if (!etcd->cert_file[0] != !etcd->key_file[0])
        return log_failure("cluster-etcd-cert-file and cluster-etcd-key-file go together");
    if ((etcd->ca_file[0] || etcd->cert_file[0]) && strcasestr(etcd->urls, "http://"))
        return log_failure("certificates for etcd are given, but cluster-etcd has an http:// URL, "
                           "which wouldn't use them");
    return true;
}

#define NO_BUS "Nodes agree through etcd, and use each other's main ports."
#define NO_MIGRATION "Replicas change shards only by \"shuntctl cluster\"."
#define BY_SLOT "A node serves its own slots whatever has become of the others'."
#define READS_GO_ON "Reads and shard channels go on while writes are fenced."
#define BY_ADDRESS "Nodes are known by their addresses."

// clang-format off
const struct directive cluster_directives[] = {
    {"core-endpoints", &yes_or_no_syntax, SETTING(start.network.has_core_endpoints), "no", 0,
     "Whether cluster clients see each core as a node, on a port of its own."},
    {"core-port-base", &integer_syntax, SETTING(start.network.core_port_base), NULL, 0,
     "The first core's port. By default, or with 0, \"port\" + 1. The others follow it.", 0, UINT16_MAX},
    {"cluster-enabled", &yes_or_no_syntax, SETTING(start.is_clustered), "no", 0,
     "Whether this server is a node of a cluster."},
    {"cluster-name", &name_syntax, FIELD(cluster.name), "shunt", 0,
     "The cluster's name. Its keys in etcd begin with /shunt/NAME/."},
    {"cluster-etcd", &urls_syntax, FIELD(cluster.etcd.urls), "", SECRET,
     "The client URLs of etcd's members, with commas between them."},
    {"cluster-etcd-user", &text_syntax, FIELD(cluster.etcd.user), "", LIVE | SECRET,
     "The user to log in to etcd as."},
    {"cluster-etcd-password", &text_syntax, FIELD(cluster.etcd.password), "", LIVE | SECRET,
     "That user's password."},
    {"cluster-etcd-ca-file", &text_syntax, FIELD(cluster.etcd.ca_file), "", 0,
     "The authority that signed etcd's certificates. By default, those that the system trusts."},
    {"cluster-etcd-cert-file", &text_syntax, FIELD(cluster.etcd.cert_file), "", 0,
     "The certificate to show etcd, in PEM."},
    {"cluster-etcd-key-file", &text_syntax, FIELD(cluster.etcd.key_file), "", 0,
     "That certificate's key."},
    {"cluster-node-timeout", &integer_syntax, FIELD(cluster.node_timeout_ms), "3000", 0,
     "The life of this node's lease in etcd, in milliseconds, rounded up to seconds.",
     2000, 3600000},
    {"cluster-announce-ip", &ip_syntax, FIELD(cluster.announced_ip), "", 0,
     "Where clients and other nodes are told to find this one. By default the first \"address\"."},
    {"cluster-replica-no-failover", &yes_or_no_syntax, FIELD(cluster.never_takes_over), "no", LIVE,
     "Whether this replica leaves taking over to others, unless an operator asks.",
     .alias = "cluster-slave-no-failover"},
    {"cluster-link-sendbuf-limit", &byte_count_syntax, FIELD(cluster.bus_limit_bytes), "0", LIVE,
     "How far another node may fall behind what is published here before it misses messages. "
     "0 is 64mb.", 0, INT64_MAX},

    {"cluster-config-file", &words_syntax, NO_FIELD, "nodes.conf", LIVE | NO_EFFECT,
     "The map is in etcd, and the node's id in shunt.node."},
    {"cluster-port", &integer_syntax, NO_FIELD, "0", LIVE | NO_EFFECT, NO_BUS, 0, UINT16_MAX},
    {"cluster-announce-bus-port", &integer_syntax, NO_FIELD, "0", LIVE | NO_EFFECT, NO_BUS,
     0, UINT16_MAX},
    {"cluster-migration-barrier", &integer_syntax, NO_FIELD, "1", LIVE | NO_EFFECT, NO_MIGRATION,
     0, INT32_MAX},
    {"cluster-allow-replica-migration", &yes_or_no_syntax, NO_FIELD, "no", LIVE | NO_EFFECT,
     NO_MIGRATION},
    {"cluster-allow-pubsubshard-when-down", &yes_or_no_syntax, NO_FIELD, "yes", LIVE | NO_EFFECT,
     READS_GO_ON},
    {"cluster-allow-reads-when-down", &yes_or_no_syntax, NO_FIELD, "yes", LIVE | NO_EFFECT,
     READS_GO_ON},
    {"cluster-require-full-coverage", &yes_or_no_syntax, NO_FIELD, "no", LIVE | NO_EFFECT, BY_SLOT},
    {"cluster-announce-hostname", &words_syntax, NO_FIELD, "", LIVE | NO_EFFECT, BY_ADDRESS},
    {"cluster-announce-human-nodename", &words_syntax, NO_FIELD, "", LIVE | NO_EFFECT, BY_ADDRESS},
    {"cluster-preferred-endpoint-type", &words_syntax, NO_FIELD, "ip", LIVE | NO_EFFECT,
     BY_ADDRESS},
    {"cluster-replica-validity-factor", &integer_syntax, NO_FIELD, "0", LIVE | NO_EFFECT,
     "A replica that has its shard's data may take over, however long its link has been down.",
     0, INT32_MAX, .alias = "cluster-slave-validity-factor"},
    {"cluster-announce-port", &initial_only_syntax, NO_FIELD, "0", REFUSED,
     "Shunt announces the ports that it serves on; give it the same ones on both sides of a NAT."},
    {"cluster-announce-tls-port", &initial_only_syntax, NO_FIELD, "0", REFUSED,
     "Shunt has no TLS for clients."},
    {0},
};
// clang-format on
