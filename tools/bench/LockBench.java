import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;

/** lock_bench.cpp with Curator's InterProcessMutex, and a thread for each contender. */
public class LockBench {
  static final AtomicLong handOvers = new AtomicLong();

  static void contend(InterProcessMutex mutex) {
    try {
      while (true) {
        mutex.acquire();
        handOvers.incrementAndGet();
        mutex.release();
      }
    } catch (Exception error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  public static void main(String[] args) throws Exception {
    CuratorFramework[] clients = new CuratorFramework[Integer.parseInt(args[2])];
    for (int i = 0; i < clients.length; i++) {
      clients[i] = CuratorFrameworkFactory.newClient(args[0], 40_000, 15_000, new RetryOneTime(100));
      clients[i].start();
      clients[i].blockUntilConnected();
    }
    for (int i = 0; i < Integer.parseInt(args[1]); i++) {
      // One each: threads that share an InterProcessMutex all wake at each of its events.
      InterProcessMutex mutex = new InterProcessMutex(clients[i % clients.length], "/bench/curator");
      new Thread(() -> contend(mutex)).start();
    }
    for (Scanner input = new Scanner(System.in); input.hasNextLine(); input.nextLine()) System.out.println(handOvers);
    Runtime.getRuntime().halt(0);
  }
}
