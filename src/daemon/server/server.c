/* The server's thread. It shares one snapshot with the daemon, under a lock that is held only to
 * swap it. All else here belongs to the thread while it runs, which is why libevent needs no locks.
 */
#include "daemon/server/address.h"
#include "daemon/server/clients.h"
#include "daemon/server/pages.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#define SHORTEST_TOKEN 16
#define HTTP_UNAUTHORIZED 401

DEFINE_CLEANUP(struct evbuffer *, evbuffer_free)

struct server {
	pthread_mutex_t lock;
	struct snapshot pending, current;
	/* Of `current`. libevent keeps each for as long as a client is still reading it. */
	struct evbuffer *pages[ROUTE_COUNT];
	struct clients clients;
	struct event_base *base;
	struct evhttp *http;
	struct evconnlistener *listener; /* owned by `http` */
	struct event *tick;
	int stop_fd;
	pthread_t thread;
	bool running;
	const char *token_file;
	char address[64];
};

/* Returns an HTTP status, or a negative errno. */
static int render(const struct route *route, const struct snapshot *snapshot, struct evbuffer *page)
{
	AUTO(free) char *bytes = NULL;
	size_t size = 0;
	AUTO(fclose) FILE *out = open_memstream(&bytes, &size);
	int status = out && page ? route_write(route, snapshot, out) : -ENOMEM;

	if (status > 0 && (stream_finish(out, 0) < 0 || evbuffer_add(page, bytes, size) < 0))
		return -ENOMEM;
	return status;
}

static struct snapshot swap_pending(struct server *server, struct snapshot snapshot)
{
	pthread_mutex_lock(&server->lock);
	snapshot = TAKE_AND_SET(server->pending, snapshot);
	pthread_mutex_unlock(&server->lock);
	return snapshot;
}

static void forget_current(struct server *server)
{
	report_clear(&server->current.report);
	for (size_t i = 0; i < ROUTE_COUNT; i++)
		if (server->pages[i])
			evbuffer_free(TAKE(server->pages[i]));
}

static int take_pending(struct server *server)
{
	struct snapshot latest = swap_pending(server, (struct snapshot){ 0 });
	CLEARED(report) struct report raw = latest.report;

	if (!latest.published)
		return 0;
	if (report_copy_clean(&raw, &latest.report) < 0)
		return -ENOMEM;
	report_sort_findings(&latest.report);
	forget_current(server);
	server->current = latest;
	return 0;
}

static void reply(struct evhttp_request *request, int status, const char *content_type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *output = evhttp_request_get_output_buffer(request);

	evhttp_add_header(headers, "Content-Type", content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(output, evbuffer_get_length(output));
	evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *cause)
{
	struct evbuffer *output = evhttp_request_get_output_buffer(request);

	evbuffer_add_printf(output, "%s\n", cause);
	for (size_t i = 0; status == HTTP_NOTFOUND && i < ROUTE_COUNT; i++)
		evbuffer_add_printf(output, "%s\n", routes[i].path);
	if (status == HTTP_BADMETHOD)
		evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
	if (status == HTTP_UNAUTHORIZED)
		evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate",
				  "Bearer");
	reply(request, status, "text/plain; charset=utf-8");
}

static int serve(struct server *server, size_t index, struct evhttp_request *request)
{
	struct evbuffer **kept = &server->pages[index];
	AUTO(evbuffer_free) struct evbuffer *page = NULL;
	int status = take_pending(server) < 0 ? -ENOMEM : HTTP_OK;

	page = TAKE(*kept);
	if (!page && status == HTTP_OK)
		status = render(&routes[index], &server->current, page = evbuffer_new());
	if (status < 0 ||
	    evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request), page) < 0)
		return -ENOMEM;
	if (status == HTTP_OK && !routes[index].write)
		*kept = TAKE(page);
	reply(request, status, status == HTTP_OK ? routes[index].content_type : "text/plain");
	return 0;
}

static char *read_token(const char *path)
{
	AUTO(free) char *token = NULL;

	if (file_read(&token, 4 * KIB, "%s", path) < 0)
		return NULL;
	token[strcspn(token, " \t\r\n")] = '\0';
	return strlen(token) >= SHORTEST_TOKEN ? TAKE(token) : NULL;
}

static bool is_trusted(const struct server *server, struct evhttp_request *request)
{
	const char *given =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
	AUTO(free) char *token = NULL;
	unsigned difference = 0;

	if (address_is_local(evhttp_connection_get_addr(evhttp_request_get_connection(request))))
		return true;
	if (!server->token_file || !given || strncasecmp(given, "Bearer ", strlen("Bearer ")) != 0)
		return false;
	given += strlen("Bearer ");
	token = read_token(server->token_file);
	if (!token || strlen(given) != strlen(token))
		return false;
	for (size_t i = 0; token[i]; i++) /* in a time that does not tell how much was right */
		difference |= (unsigned char)(token[i] ^ given[i]);
	return difference == 0;
}

static void on_request(struct evhttp_request *request, void *server)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	size_t index = 0;

	while (index < ROUTE_COUNT && !text_equal(routes[index].path, path))
		index++;
	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)))
		refuse(request, HTTP_BADMETHOD, "this server is read-only: use GET");
	else if (index == ROUTE_COUNT)
		refuse(request, HTTP_NOTFOUND, "no such page; these are served:");
	else if (!routes[index].write && !is_trusted(server, request))
		refuse(request, HTTP_UNAUTHORIZED,
		       "reports need a connection from 127.0.0.1 or ::1, or the bearer token in "
		       "--listen-token-file");
	else if (serve(server, index, request) < 0)
		refuse(request, HTTP_INTERNAL, "out of memory");
}

static void on_tick(evutil_socket_t fd, short events, void *context)
{
	struct server *server = context;
	uint64_t now = clock_now();

	(void)fd;
	(void)events;
	clients_sweep(&server->clients, now - MIN(now, CLIENT_SECONDS * SECOND));
	evconnlistener_enable(server->listener);
}

/* Out of descriptors, accept() would fail again at once. The next tick tries again. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
	(void)context;
	evconnlistener_disable(listener);
}

static void on_stop(evutil_socket_t fd, short events, void *base)
{
	(void)fd;
	(void)events;
	event_base_loopbreak(base);
}

static void *run(void *base)
{
	event_base_dispatch(base);
	return NULL;
}

static int prepare_http(struct server *server, int *fd)
{
	struct evhttp_bound_socket *bound;

	server->http = evhttp_new(server->base);
	bound = server->http ? evhttp_accept_socket_with_handle(server->http, *fd) : NULL;
	if (!bound)
		return -ENOMEM;
	*fd = -1;
	server->listener = evhttp_bound_socket_get_listener(bound);
	evconnlistener_set_error_cb(server->listener, on_accept_error);
	evhttp_set_allowed_methods(server->http, UINT16_MAX); /* so that on_request() refuses */
	evhttp_set_max_headers_size(server->http, LARGEST_REQUEST);
	evhttp_set_max_body_size(server->http, 0);
	evhttp_set_timeout(server->http, 2 * CLIENT_SECONDS);
	evhttp_set_bevcb(server->http, clients_admit, &server->clients);
	evhttp_set_gencb(server->http, on_request, server);
	return 0;
}

static int start_thread(struct server *server, int *fd)
{
	sigset_t all, before;
	int result;

	server->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (server->stop_fd < 0)
		return -errno;
	server->base = event_base_new();
	if (!server->base || prepare_http(server, fd) < 0)
		return -ENOMEM;
	server->tick = event_new(server->base, -1, EV_PERSIST, on_tick, server);
	if (!server->tick ||
	    event_base_once(server->base, server->stop_fd, EV_READ, on_stop, server->base, NULL) <
		    0 ||
	    event_add(server->tick, &(struct timeval){ .tv_sec = 1 }) < 0)
		return -ENOMEM;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = -pthread_create(&server->thread, NULL, run, server->base);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	server->running = result == 0;
	return result;
}

int server_start(const char *address, const char *token_file, struct server **server,
		 struct error *error)
{
	AUTO(server_stop) struct server *made = malloc(sizeof(*made));
	AUTO(free) char *token = token_file ? read_token(token_file) : NULL;
	AUTO(close) int fd = -1;
	int result;

	if (!made)
		return error_set(error, -ENOMEM, "cannot serve on %s: out of memory", address);
	*made = (struct server){ PTHREAD_MUTEX_INITIALIZER, .stop_fd = -1,
				 .token_file = token_file };
	if (token_file && !token)
		return error_set(error, -EINVAL,
				 "cannot read a token of %d to 4,096 characters from %s; make one "
				 "with 'openssl rand -hex 16'",
				 SHORTEST_TOKEN, token_file);
	fd = address_listen(address, made->address, sizeof(made->address), error);
	if (fd < 0)
		return fd;
	result = start_thread(made, &fd);
	if (result < 0)
		return error_set(error, result, "cannot serve on %s: %s", address,
				 strerror(-result));
	*server = TAKE(made);
	return 0;
}

void server_stop(struct server *server)
{
	if (!server)
		return;
	if (server->running) {
		eventfd_write(server->stop_fd, 1);
		pthread_join(server->thread, NULL);
	}
	clients_sweep(&server->clients, UINT64_MAX);
	if (server->http)
		evhttp_free(server->http);
	if (server->tick)
		event_free(server->tick);
	if (server->base)
		event_base_free(server->base);
	close_cleanup(&server->stop_fd);
	forget_current(server);
	report_clear(&server->pending.report);
	free(server);
}

const char *server_address(const struct server *server)
{
	return server->address;
}

void server_publish(struct server *server, struct report *report,
		    const struct server_status *status)
{
	struct snapshot unread =
		swap_pending(server, (struct snapshot){ *report, *status, clock_now() });

	*report = (struct report){ 0 };
	report_clear(&unread.report);
}
