import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.retry.RetryOneTime;

/** Uses Curator's recipes on the server at args[0]: reads a command a line, and answers each with a line. */
public class CuratorPeer {
  public static void main(String[] args) throws Exception {
    try (CuratorFramework client = CuratorFrameworkFactory.newClient(args[0], new RetryOneTime(100))) {
      client.start();
      InterProcessReadWriteLock shared = new InterProcessReadWriteLock(client, "/shared");
      Map<String, InterProcessLock> locks = Map.of(
          "mutex", new InterProcessMutex(client, "/mutex"),
          "reader", shared.readLock(),
          "writer", shared.writeLock(),
          "lease", new InterProcessSemaphoreMutex(client, "/pool"));  // InterProcessSemaphoreV2 with one lease.
      LeaderLatch latch = new LeaderLatch(client, "/election", "java");

      for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
        Object answer = "done";
        switch (input.next()) {
          case "try" -> answer = locks.get(input.next()).acquire(100, TimeUnit.MILLISECONDS);
          case "acquire" -> locks.get(input.next()).acquire();
          case "release" -> locks.get(input.next()).release();
          case "stand" -> latch.start();
          case "lead" -> latch.await();
          case "leader" -> answer = latch.getLeader().getId();
          case "raise" -> new DistributedBarrier(client, "/barrier").setBarrier();
          case "add" -> answer = new DistributedAtomicLong(client, "/counter", new RetryOneTime(1)).add(1L).postValue();
          default -> answer = "unknown command";
        }
        System.out.println(answer);
      }
    }
  }
}
