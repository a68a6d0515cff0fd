import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;

/**
 * Holds the ephemeral node /java on the server at args[0], with a session timeout of args[1] ms, and watches for args[2]
 * nodes from /news0 on. Prints the path of each event, or else the new state, until its input ends.
 */
public class WatchingHolder {
  public static void main(String[] args) throws Exception {
    ZooKeeper client = new ZooKeeper(args[0], Integer.parseInt(args[1]),
        event -> System.out.println(event.getPath() != null ? event.getPath() : event.getState()));
    for (int number = 0; number < Integer.parseInt(args[2]); number++) client.exists("/news" + number, true);
    client.create("/java", new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
    System.in.read();
  }
}
