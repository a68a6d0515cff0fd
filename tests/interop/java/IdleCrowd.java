import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.zookeeper.KeeperException.Code;
import org.apache.zookeeper.Watcher.Event.KeeperState;
import org.apache.zookeeper.ZooKeeper;

/**
 * Connects args[1] clients to the server at args[0]. Each sets args[2] exists watches and then only pings. After a line
 * of input each tries to read until it can. The program prints "read" or "expired" for each client.
 */
public class IdleCrowd {
  public static void main(String[] args) throws Exception {
    int count = Integer.parseInt(args[1]);
    int watches = Integer.parseInt(args[2]);
    List<ZooKeeper> clients = new ArrayList<>();
    for (int number = 0; number < count; ++number) {
      ZooKeeper client = new ZooKeeper(args[0], 10_000, event -> {
        if (event.getState() == KeeperState.Expired) System.out.println("expired");
      });
      clients.add(client);
      CountDownLatch answered = new CountDownLatch(watches);
      AtomicInteger set = new AtomicInteger();
      for (int watch = 0; watch < watches; ++watch) {
        client.exists("/churn/awaited-" + number + "-" + watch, true, (code, path, context, stat) -> {
          if (code == Code.NONODE.intValue()) set.incrementAndGet();
          answered.countDown();
        }, null);
      }
      answered.await();
      if (set.get() != watches) throw new IllegalStateException("a watch could not be set");
    }
    System.out.println("watching");
    System.in.read();
    clients.forEach(IdleCrowd::read);
    System.in.readAllBytes();
    System.exit(0);
  }

  private static void read(ZooKeeper client) {
    client.exists("/", false, (code, path, context, stat) -> {
      if (code == Code.OK.intValue()) System.out.println("read");
      if (code == Code.CONNECTIONLOSS.intValue()) read(client);
    }, null);
  }
}
