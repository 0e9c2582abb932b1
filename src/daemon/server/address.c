#include "daemon/server/address.h"
#include "daemon/server/server.h"

#include <arpa/inet.h>
#include <event2/util.h>
#include <string.h>

#define BACKLOG 32
#define STREAM (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static int parse_address(const char *text, union address *address, struct error *error)
{
	const char *colon = strrchr(text, ':');
	AUTO(free) char *host = strndup(text, colon ? (size_t)(colon - text) : 0);
	const char *numeric = !host || !host[0]		       ? "[::]"
			      : strcmp(host, "localhost") == 0 ? "127.0.0.1"
							       : host;
	uint64_t port;

	*address = (union address){ .six = { 0 } };
	if (!host || !colon || parse_count(colon + 1, &port) < 0 || port > UINT16_MAX)
		return error_set(error, -EINVAL,
				 "'%.80s' needs a port up to 65535, as in 127.0.0.1:9464", text);
	if ((strchr(numeric, ':') && !text_ends_with(numeric, "]")) ||
	    evutil_parse_sockaddr_port(numeric, &address->any, &(int){ sizeof(*address) }) < 0)
		return error_set(error, -EINVAL,
				 "'%.80s' needs a numeric host: 127.0.0.1, [::1] or localhost for "
				 "this machine, or none, as in :9464, for every interface",
				 text);
	address->four.sin_port = htons((uint16_t)port); /* both families have it in one place */
	return 0;
}

int server_check_address(const char *address, struct error *error)
{
	union address parsed;

	return parse_address(address, &parsed, error);
}

bool address_is_local(const struct sockaddr *peer)
{
	const union address *address = (const union address *)peer;
	const struct in6_addr *six = &address->six.sin6_addr;

	if (peer->sa_family == AF_INET)
		return address->four.sin_addr.s_addr == htonl(INADDR_LOOPBACK);
	return IN6_IS_ADDR_LOOPBACK(six) ||
	       (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr32[3] == htonl(INADDR_LOOPBACK));
}

int address_listen(const char *address, char *bound, size_t size, struct error *error)
{
	AUTO(close) int fd = -1;
	char host[INET6_ADDRSTRLEN];
	union address parsed;
	socklen_t length = sizeof(parsed);
	int result = parse_address(address, &parsed, error), on = 1;

	if (result < 0)
		return result;
	fd = socket(parsed.any.sa_family, STREAM, 0);
	if (address[0] == ':' && fd >= 0)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (address[0] == ':' && fd < 0) { /* a kernel without IPv6 */
		parsed.four = (struct sockaddr_in){ AF_INET, parsed.six.sin6_port };
		fd = socket(AF_INET, STREAM, 0);
	}
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(fd, &parsed.any, length) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, &parsed.any, &length) < 0)
		return error_set(error, -errno,
				 "cannot listen on %s: %m; choose another address or port",
				 address);
	if (parsed.any.sa_family == AF_INET)
		snprintf(bound, size, "%s:%u", inet_ntoa(parsed.four.sin_addr),
			 ntohs(parsed.four.sin_port));
	else
		snprintf(bound, size, "[%s]:%u",
			 inet_ntop(AF_INET6, &parsed.six.sin6_addr, host, sizeof(host)),
			 ntohs(parsed.six.sin6_port));
	return TAKE_FD(fd);
}
