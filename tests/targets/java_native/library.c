/* Holds objects for JavaHeap as native code does. JNI's table of functions never changes its order,
 * so this needs no JDK's headers. */
#include <unistd.h>

struct jni {
	void *before_references[21];
	void *(*new_global_reference)(struct jni **, void *object);
	void *before_arrays[151];
	void *(*get_element)(struct jni **, void *array, int index);
	void (*set_element)(struct jni **, void *array, int index, void *object);
};

void Java_JavaHeap_keepGlobally(struct jni **jni, void *type, void *object);
void Java_JavaHeap_keepLocally(struct jni **jni, void *type, void *box);

void Java_JavaHeap_keepGlobally(struct jni **jni, void *type, void *object)
{
	(void)type;
	(*jni)->new_global_reference(jni, object);
}

/* Never returns, so the local reference to what was in the box stays. */
void Java_JavaHeap_keepLocally(struct jni **jni, void *type, void *box)
{
	(void)type;
	(*jni)->get_element(jni, box, 0);
	(*jni)->set_element(jni, box, 0, NULL);
	for (;;)
		pause();
}
