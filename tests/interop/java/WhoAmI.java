import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZooKeeper;

/** Prints this client's identities on the server at args[0], or the error. System properties set the login. */
public class WhoAmI {
  public static void main(String[] args) throws Exception {
    try (ZooKeeper client = new ZooKeeper(args[0], 60_000, event -> {})) {
      client.exists("/", false);
      client.whoAmI().forEach(who -> System.out.println(who.getAuthScheme() + " " + who.getUser()));
    } catch (KeeperException refusal) {
      System.out.println(refusal.code());
    }
  }
}
