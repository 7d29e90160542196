package example;

import duewheel.Job;
import duewheel.PermanentException;
import org.springframework.stereotype.Service;

@Service
class Receipts {
  record Order(String email, long cents) {}

  String send(Job<Order> job) {
    Order order = job.payload();
    if (!order.email().contains("@")) {
      throw new PermanentException("not an address");
    }
    job.log("sending to " + order.email());
    return order.email() + " paid " + order.cents() + " cents";
  }
}
