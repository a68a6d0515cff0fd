import org.apache.curator.ensemble.fixed.FixedEnsembleProvider;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryForever;

/** Prints each connect string that Curator's EnsembleTracker learns from args[0], until the input ends. */
public class Tracker {
  public static void main(String[] args) throws Exception {
    FixedEnsembleProvider provider = new FixedEnsembleProvider(args[0]) {
      @Override
      public void setConnectionString(String servers) {
        super.setConnectionString(servers);
        System.out.println(servers);
      }
    };
    try (CuratorFramework client =
        CuratorFrameworkFactory.builder().ensembleProvider(provider).retryPolicy(new RetryForever(100)).build()) {
      client.start();
      System.in.read();
    }
  }
}
