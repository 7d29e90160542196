package example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import duewheel.Client;
import duewheel.Command;
import duewheel.Job;
import duewheel.PermanentException;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;

/** Needs a server at DUEWHEEL_URL, or on loopback. */
@SpringBootTest
class ReceiptsTest {
  @Test
  void aScheduledReceiptIsSent(@Autowired Client client) throws Exception {
    String jobId = client.send(Command.schedule("receipt", new Receipts.Order("a@example.com", 4200))).jobId();
    assertEquals("a@example.com paid 4200 cents", client.result(jobId, String.class, Duration.ofMinutes(2)));
  }

  @Test
  void aHandlerCanBeCalledDirectly() {
    assertThrows(PermanentException.class, () -> new Receipts().send(Job.forTest(new Receipts.Order("nobody", 1))));
  }
}
