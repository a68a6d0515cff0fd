import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.retry.RetryOneTime;

/** The Java half of tools/bench/caches: HOST:PORT NODES ROUNDS. Prints the seconds of each load of /cache as JSON. */
public class CuratorCacheLoad {
  public static void main(String[] arguments) throws Exception {
    List<Double> seconds = new ArrayList<>();
    try (CuratorFramework client = CuratorFrameworkFactory.newClient(arguments[0], new RetryOneTime(100))) {
      client.start();
      client.blockUntilConnected();
      while (seconds.size() < Integer.parseInt(arguments[2])) {
        long began = System.nanoTime();
        try (CuratorCache cache = CuratorCache.build(client, "/cache")) {
          CountDownLatch loaded = new CountDownLatch(1);
          cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(loaded::countDown).build());
          cache.start();
          loaded.await();
          seconds.add((System.nanoTime() - began) / 1e9);
          if (cache.size() != Integer.parseInt(arguments[1])) throw new IllegalStateException("the cache lacks nodes");
        }
      }
    }
    System.out.println("{\"seconds\": " + seconds + "}");
  }
}
