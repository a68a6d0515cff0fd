import org.apache.zookeeper.AddWatchMode;
import org.apache.zookeeper.ZooKeeper;

/** Prints what a persistent watch on the path args[1] hears from the server at args[0], until its input ends. */
public class PersistentWatch {
  public static void main(String[] args) throws Exception {
    try (ZooKeeper client = new ZooKeeper(args[0], 60_000, event -> {})) {
      client.addWatch(args[1], event -> System.out.println(event.getState() + " " + event.getType()),
          AddWatchMode.PERSISTENT);
      System.out.println("watching");
      System.in.read();
    }
  }
}
