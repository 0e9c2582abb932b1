#pragma once

/* A sign of life from work that is long but bounded. It must not call back into that work. */
struct heartbeat {
	void (*beat)(void *context);
	void *context;
};
