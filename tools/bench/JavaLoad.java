import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/**
 * Load from ZooKeeper's own Java client or from Curator, for tools/bench/compare.
 *
 * <pre>JavaLoad HOST:PORT WORKLOAD CLIENTS IN_FLIGHT</pre>
 *
 * Each client has its own session, and its own node to get or set. For each line of input the program prints how many
 * operations have succeeded so far. It ends when its input ends, or with status 1 when an operation fails.
 */
public class JavaLoad {
  interface Operation {
    void run() throws Exception;
  }

  static final int SESSION_MS = 40_000;
  static final byte[] VALUE = new byte[100];
  static final AtomicLong succeeded = new AtomicLong();

  static void fail(Exception error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  static void checkValue(byte[] data) {
    if (data.length != VALUE.length) fail(new IllegalStateException("a value has " + data.length + " bytes"));
  }

  /** Returns a task that starts a thread, which repeats the blocking operation for ever. */
  static Runnable repeated(Operation operation) {
    return new Thread(() -> {
      try {
        while (true) {
          operation.run();
          succeeded.incrementAndGet();
        }
      } catch (Exception error) {
        fail(error);
      }
    })::start;
  }

  /** Returns a task that sends the first requests. The callback of each request sends the next one. */
  static Runnable pipelined(int inFlight, Runnable send) {
    return () -> {
      for (int i = 0; i < inFlight; i++) send.run();
    };
  }

  static void countReply(int code) {
    if (code != KeeperException.Code.OK.intValue()) fail(KeeperException.create(KeeperException.Code.get(code)));
    succeeded.incrementAndGet();
  }

  static void sendGet(ZooKeeper client, String node) {
    client.getData(node, false, (code, path, context, data, stat) -> {
      countReply(code);
      checkValue(data);
      sendGet(client, node);
    }, null);
  }

  static void sendSet(ZooKeeper client, String node) {
    client.setData(node, VALUE, -1, (code, path, context, stat) -> {
      countReply(code);
      sendSet(client, node);
    }, null);
  }

  static Runnable javaClient(String server, String workload, int inFlight) throws Exception {
    ZooKeeper client = new ZooKeeper(server, SESSION_MS, event -> {});
    String node = client.create("/java-", VALUE, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL_SEQUENTIAL);
    return switch (workload) {
      case "java-get" -> repeated(() -> checkValue(client.getData(node, false, null)));
      case "java-set" -> repeated(() -> client.setData(node, VALUE, -1));
      case "java-async-get" -> pipelined(inFlight, () -> sendGet(client, node));
      case "java-async-set" -> pipelined(inFlight, () -> sendSet(client, node));
      default -> throw new IllegalArgumentException("no workload is named " + workload);
    };
  }

  static Runnable curatorClient(String server, String workload) throws Exception {
    CuratorFramework client = CuratorFrameworkFactory.newClient(server, SESSION_MS, 15_000, new RetryOneTime(100));
    client.start();
    client.blockUntilConnected();
    if (workload.equals("curator-mutex")) {
      // The path is new in each run, because the sessions of an earlier run may still be in its queue.
      InterProcessMutex mutex = new InterProcessMutex(client, "/mutex-" + ProcessHandle.current().pid());
      return repeated(() -> {
        mutex.acquire();
        mutex.release();
      });
    }
    String node = client.create().withMode(CreateMode.EPHEMERAL_SEQUENTIAL).forPath("/curator-", VALUE);
    return switch (workload) {
      case "curator-get" -> repeated(() -> checkValue(client.getData().forPath(node)));
      case "curator-set" -> repeated(() -> client.setData().forPath(node, VALUE));
      default -> throw new IllegalArgumentException("no workload is named " + workload);
    };
  }

  public static void main(String[] arguments) {
    String server = arguments[0];
    String workload = arguments[1];
    int inFlight = Integer.parseInt(arguments[3]);
    // All clients connect before any of them starts, since the load would slow the connecting down.
    List<Runnable> loads = new ArrayList<>();
    try {
      while (loads.size() < Integer.parseInt(arguments[2])) {
        loads.add(workload.startsWith("java-") ? javaClient(server, workload, inFlight)
                                               : curatorClient(server, workload));
      }
    } catch (Exception error) {
      fail(error);
    }
    loads.forEach(Runnable::run);
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) System.out.println(succeeded);
    Runtime.getRuntime().halt(0);
  }
}
