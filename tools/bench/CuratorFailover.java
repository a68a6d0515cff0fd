import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryUntilElapsed;

/**
 * Measures the pause that two Curator clients see when an ensemble loses its leader, for tools/bench/compare.
 *
 * <pre>CuratorFailover HOST:PORT,HOST:PORT,...</pre>
 *
 * One JVM serves several rounds, so that it stays warm. A round is three lines of input, and each gets a line back:
 *
 * <ol>
 *   <li>The client ports of the leader and of a follower. A client of each member starts to write.
 *   <li>An empty line, just before the leader is killed. The clients start to time their writes.
 *   <li>An empty line, once the leader is dead. The answer is each client's slowest write, in milliseconds.
 * </ol>
 */
public class CuratorFailover {
  /** Sets the root's data about a thousand times a second, and returns the milliseconds of its slowest write. */
  static class Writer implements Callable<Double> {
    final CuratorFramework client;
    final FutureTask<Double> slowestMs = new FutureTask<>(this);
    volatile boolean isTiming;
    volatile boolean leaderIsDead;

    Writer(CuratorFramework client) {
      this.client = client;
      new Thread(slowestMs).start();
    }

    @Override
    public Double call() throws Exception {
      long slowest = 0;
      boolean isLast = false;
      while (!isLast) {
        // The last write begins after the leader's death, so only a new leader can acknowledge it.
        isLast = leaderIsDead;
        long began = System.nanoTime();
        client.setData().forPath("/", new byte[0]);
        if (isTiming) slowest = Math.max(slowest, System.nanoTime() - began);
        Thread.sleep(1);
      }
      return slowest / 1e6;
    }
  }

  /** A client picks its member at random, so this makes new clients until one picks the member with this port. */
  static CuratorFramework clientOf(String members, String port) throws Exception {
    while (true) {
      // The usual exponential back-off would add seconds that say nothing about the server.
      CuratorFramework client = CuratorFrameworkFactory.newClient(members, new RetryUntilElapsed(60_000, 10));
      client.start();
      client.blockUntilConnected();
      if (client.getZookeeperClient().getZooKeeper().toString().matches(".*remoteserver:\\S*:" + port + " .*")) {
        return client;
      }
      client.close();
    }
  }

  static void runRound(String members, Scanner input) throws Exception {
    String[] ports = input.nextLine().split(" ");
    Writer[] writers = {new Writer(clientOf(members, ports[0])), new Writer(clientOf(members, ports[1]))};
    System.out.println("writing");

    input.nextLine();
    for (Writer writer : writers) writer.isTiming = true;
    System.out.println("timing");

    input.nextLine();
    for (Writer writer : writers) writer.leaderIsDead = true;
    String pauses = writers[0].slowestMs.get() + " " + writers[1].slowestMs.get();
    for (Writer writer : writers) writer.client.close();
    System.out.println(pauses);
  }

  public static void main(String[] arguments) {
    try {
      for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) runRound(arguments[0], input);
    } catch (Exception error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }
}
