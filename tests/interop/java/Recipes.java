import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.ChildData;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

/** Uses Curator's lock and cache on the server at args[0], and prints what they did. */
public class Recipes {
  static CuratorFramework connect(String address) {
    CuratorFramework client = CuratorFrameworkFactory.newClient(address, new RetryOneTime(100));
    client.start();
    return client;
  }

  /** Only the lock keeps these unconditional writes from losing an increment. */
  static Void increment(String address) throws Exception {
    try (CuratorFramework client = connect(address)) {
      InterProcessMutex mutex = new InterProcessMutex(client, "/locks/counter");
      for (int i = 0; i < 25; i++) {
        mutex.acquire();
        int count = Integer.parseInt(new String(client.getData().forPath("/counter")));
        client.setData().forPath("/counter", Integer.toString(count + 1).getBytes());
        mutex.release();
      }
    }
    return null;
  }

  static void lock(CuratorFramework client, String address) throws Exception {
    client.create().forPath("/counter", "0".getBytes());
    List<Callable<Void>> contenders = new ArrayList<>();
    for (int i = 0; i < 4; i++) contenders.add(() -> increment(address));
    ExecutorService threads = Executors.newCachedThreadPool();
    try {
      for (Future<Void> done : threads.invokeAll(contenders)) done.get();
    } finally {
      threads.shutdown();
    }
    System.out.println("counter " + new String(client.getData().forPath("/counter")));
  }

  static void cache(CuratorFramework client) throws Exception {
    client.create().forPath("/cached", "first".getBytes());
    BlockingQueue<String> heard = new LinkedBlockingQueue<>();
    CountDownLatch loaded = new CountDownLatch(1);
    try (CuratorCache cache = CuratorCache.build(client, "/cached")) {
      cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(loaded::countDown)
          .forAll((type, before, after) -> {
            ChildData node = after == null ? before : after;
            heard.add(type + " " + node.getPath() + " " + new String(node.getData()));
          }).build());
      cache.start();
      loaded.await();
      System.out.println(heard.take());
      client.create().forPath("/cached/child", "red".getBytes());
      System.out.println(heard.take());
      client.setData().forPath("/cached/child", "green".getBytes());
      System.out.println(heard.take());
      client.delete().forPath("/cached/child");
      System.out.println(heard.take());
    }
  }

  public static void main(String[] args) throws Exception {
    try (CuratorFramework client = connect(args[0])) {
      lock(client, args[0]);
      cache(client);
    }
  }
}
