package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;

/** The worker for "duewheel conformance". */
public final class Conformance {
  record Task(String action, JsonNode value, long until, long ms, int times) {}

  public static void main(String[] arguments) {
    new Worker(Servers.fromEnvironment())
        .drainTimeout(Duration.ofSeconds(3))
        .handle("conformance", Task.class, 4, Conformance::handle)
        .run();
  }

  static Object handle(Job<Task> job) throws Exception {
    Task task = job.payload();
    if (task.action().equals("fail") && job.attempt() == 1) {
      throw new IllegalStateException("planned");
    }
    if (task.action().equals("reject")) {
      throw new PermanentException("planned");
    }
    if (task.action().equals("snooze") && System.currentTimeMillis() < task.until()) {
      return new Snooze(Duration.ofSeconds(1));
    }
    if (task.action().equals("save")) {
      job.step("say", Void.class, () -> {
        System.out.println("started " + job.jobId());
        return null;
      });
      if (job.attempt() == 1) {
        job.checkpoint(task.value());
        throw new IllegalStateException("planned");
      }
      return job.lastCheckpoint(JsonNode.class).orElseThrow();
    }
    for (int count = 0; task.action().equals("advance") && count < task.times(); count++) {
      Thread.sleep(task.ms());
      job.checkpoint(count);
    }
    if (task.action().equals("wait")) {
      return job.callback(Object.class).orElse(new WaitForCallback(Duration.ofHours(1)));
    }
    if (task.action().equals("sleep")) {
      System.out.println("started " + job.jobId());
      try {
        Thread.sleep(task.ms());
      } catch (InterruptedException stopped) {
        System.out.println("stopped " + job.jobId());
      }
    }
    return task.value();
  }
}
