import java.io.File;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.server.DataTree;
import org.apache.zookeeper.server.persistence.FileTxnSnapLog;

/** Writes a snapshot into the folder args[0], in which the next child of /lock gets the number 2^31 - 3. */
public class WearOut {
  public static void main(String[] args) throws Exception {
    DataTree tree = new DataTree();
    tree.createNode("/lock", new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, 0, -1, 1, 0);
    tree.getNode("/lock").stat.setCversion(Integer.MAX_VALUE - 2);
    tree.lastProcessedZxid = 1;
    File folder = new File(args[0]);
    new FileTxnSnapLog(folder, folder).save(tree, new ConcurrentHashMap<>(), true);
  }
}
