import java.lang.ref.*;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.Deflater;

/** Holds a known number of objects in each way that Java can, and then is "idle", "busy" making
 * garbage, or "deflating" with no end to its Deflaters. With "native", JNI holds some too. */
public class JavaHeap {
    static final int COUNT = 1000;

    static class Item { final byte[] payload = new byte[1000]; }
    static class Order extends Item {
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() { garbage = null; }
    }
    static class Audit extends Item {}
    static class Job extends Item {}
    static class Weak extends Item {}
    static class Global extends Item {}
    static class Local extends Item {}
    static class Link extends Item { Link previous; }
    static class Worker { final ArrayDeque<Job> backlog = new ArrayDeque<>(); }
    static class Registry { final List<ByteBuffer> buffers = new LinkedList<>(); }

    public static class Plugin implements Runnable {
        static final ThreadLocal<Plugin> ACTIVE = new ThreadLocal<>();
        static final byte[] STATE = new byte[50_000];
        public void run() { ACTIVE.set(this); }
    }

    static final Map<String, Order> openOrders = new ConcurrentHashMap<>();
    static final ThreadLocal<List<Audit>> audit = ThreadLocal.withInitial(ArrayList::new);
    static final List<Reference<Weak>> loosely = new ArrayList<>();
    static final Registry registry = new Registry();
    static final List<Deflater> deflaters = new ArrayList<>();
    static Link latest;
    static volatile Object garbage;

    static void deploy(URL code) throws Exception {
        try (URLClassLoader loader = new URLClassLoader(new URL[] {code}, null)) {
            ((Runnable) loader.loadClass("JavaHeap$Plugin").getConstructor().newInstance()).run();
        }
    }

    static void fill(Worker worker) throws Exception {
        for (int i = 0; i < COUNT; i++) {
            Link link = new Link();

            openOrders.put("hunter2-" + i, new Order());
            audit.get().add(new Audit());
            worker.backlog.add(new Job());
            loosely.add(i % 2 == 0 ? new WeakReference<>(new Weak()) : new SoftReference<>(new Weak()));
            registry.buffers.add(ByteBuffer.allocateDirect(2000));
            link.previous = latest;
            latest = link;
        }
        for (int i = 0; i < 20; i++)
            deploy(JavaHeap.class.getProtectionDomain().getCodeSource().getLocation());
    }

    static native void keepGlobally(Object object);
    static native void keepLocally(Object[] box);

    static void handToNativeCode(Object[] box) {
        Local[] locals = new Local[COUNT];

        System.loadLibrary("java_native");
        for (int i = 0; i < COUNT; i++) {
            keepGlobally(new Global());
            locals[i] = new Local();
        }
        box[0] = locals;
    }

    static void fillNatively() throws Exception {
        Object[] box = new Object[1];

        handToNativeCode(box);
        new Thread(() -> keepLocally(box), "bridge").start();
        while (box[0] != null)
            Thread.sleep(10);
    }

    static void compressReply() {
        deflaters.add(new Deflater());
    }

    static void serve() {
        compressReply();
    }

    public static void main(String[] arguments) throws Exception {
        Worker worker = new Worker();
        boolean busy = arguments[0].equals("busy");

        Thread.currentThread().setName("worker-17 for hunter2");
        fill(worker);
        if (arguments[0].equals("native"))
            fillNatively();
        System.gc();
        System.out.println("ready");
        for (int beat = 0; beat < 30_000; beat++) {
            for (int i = 0; busy && i < 20; i++)
                garbage = new byte[10_000];
            if (beat % 20 == 0 && arguments[0].equals("deflating"))
                serve();
            Thread.sleep(10);
        }
        Reference.reachabilityFence(worker);
    }
}
