// Debian's ActiveMQ has no web console, so this runs the broker and serves Jolokia where the console would.
// The arguments are the port, then queues to fill with three messages each.
import com.sun.net.httpserver.HttpServer;
import java.lang.management.ManagementFactory;
import java.net.InetSocketAddress;
import java.util.HashMap;
import javax.jms.Session;
import javax.management.ObjectName;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.jolokia.backend.BackendManager;
import org.jolokia.config.Configuration;
import org.jolokia.http.HttpRequestHandler;
import org.jolokia.util.QuietLogHandler;

public class Broker {
  public interface ArtemisQueueMBean {
    long getMessageCount();

    int getDeliveringCount();
  }

  public static class ArtemisQueue implements ArtemisQueueMBean {
    public int getDeliveringCount() {
      return 2;
    }

    public long getMessageCount() {
      return 7;
    }
  }

  public static void main(String[] args) throws Exception {
    var broker = new BrokerService();
    broker.setPersistent(false);
    broker.getManagementContext().setCreateConnector(false);
    broker.start();
    var connection = new ActiveMQConnectionFactory("vm://localhost?create=false").createConnection();
    connection.start();
    var session = connection.createSession(false, Session.CLIENT_ACKNOWLEDGE);
    for (int i = 1; i < args.length; i++) {
      var producer = session.createProducer(session.createQueue(args[i]));
      for (int n = 0; n < 3; n++) producer.send(session.createTextMessage("job"));
      // Debian has no Artemis. This stands in for its queue of the same name.
      var name = "org.apache.activemq.artemis:broker=\"b\",component=addresses,address=\"a\","
          + "subcomponent=queues,routing-type=\"anycast\",queue=" + ObjectName.quote(args[i]);
      ManagementFactory.getPlatformMBeanServer().registerMBean(new ArtemisQueue(), new ObjectName(name));
    }
    session.createProducer(session.createQueue("empty"));
    // One message of the first queue is taken and never acknowledged.
    session.createConsumer(session.createQueue(args[1])).receive();

    var config = new Configuration(org.jolokia.config.ConfigKey.AGENT_ID, "test");
    var log = new QuietLogHandler();
    var jolokia = new HttpRequestHandler(config, new BackendManager(config, log), log);
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    for (var root : new String[] {"/api/jolokia", "/console/jolokia"}) {
      server.createContext(root, exchange -> {
        var uri = exchange.getRequestURI();
        String answer;
        try {
          answer = jolokia.handleGetRequest(uri.toString(), uri.getPath().substring(root.length()), new HashMap<>()).toJSONString();
        } catch (RuntimeException error) {
          answer = jolokia.handleThrowable(error).toJSONString();
        }
        exchange.sendResponseHeaders(200, 0);
        exchange.getResponseBody().write(answer.getBytes("UTF-8"));
        exchange.close();
      });
    }
    server.start();
    System.out.println("listening");
  }
}
