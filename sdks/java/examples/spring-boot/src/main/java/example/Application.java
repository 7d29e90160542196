package example;

import duewheel.Client;
import duewheel.Servers;
import duewheel.Worker;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

@SpringBootApplication
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @Bean
  Servers servers(
      @Value("${duewheel.url:http://127.0.0.1:7420}") String url, @Value("${duewheel.token:}") String token) {
    return Servers.at(url, token);
  }

  @Bean
  Client client(Servers servers) {
    return new Client(servers);
  }

  /** Spring closes the worker before the beans that it needs, so handlers can use them during the drain. */
  @Bean(initMethod = "start")
  Worker worker(Servers servers, Receipts receipts) {
    return new Worker(servers).handle("receipt", Receipts.Order.class, 10, receipts::send);
  }
}
