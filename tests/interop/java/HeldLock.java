import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;

/**
 * Takes Curator's lock on the server at args[0]. After the first line of input the program reports on the lock, and
 * after the second it releases the lock.
 */
public class HeldLock {
  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    AtomicBoolean lost = new AtomicBoolean();
    try (CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], 100_000, 30_000, new RetryForever(100))) {
      client.getConnectionStateListenable().addListener((source, state) -> {
        if (state == ConnectionState.LOST) lost.set(true);
      });
      client.start();
      InterProcessMutex mutex = new InterProcessMutex(client, "/lock");
      mutex.acquire();
      System.out.println("held");

      input.readLine();
      long owner = client.checkExists().forPath(mutex.getParticipantNodes().iterator().next()).getEphemeralOwner();
      boolean isOurs = owner == client.getZookeeperClient().getZooKeeper().getSessionId();
      System.out.println(isOurs && !lost.get() ? "still held" : "lost");

      input.readLine();
      mutex.release();
    }
  }
}
