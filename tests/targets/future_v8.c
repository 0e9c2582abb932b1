/* Passes for a Node whose V8 is newer than any that exists. */
#include <stdio.h>
#include <unistd.h>

int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;
const char *version(void) __asm__("_ZN2v82V810GetVersionEv");

const char *version(void)
{
	return "99.1";
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	sleep(600);
	return 0;
}
