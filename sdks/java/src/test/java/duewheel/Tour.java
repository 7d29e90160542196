package duewheel;

import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.Map;

/** Uses what conformance leaves out, against a real server. test/ecosystem/sdks.test.ts checks what it prints. */
public final class Tour {
  record Order(long id, String mode, Instant at) {}

  public static void main(String[] arguments) throws Exception {
    Servers servers = Servers.fromEnvironment();
    Client client = new Client(servers);
    Duration patience = Duration.ofMinutes(2);
    Worker worker = new Worker(servers).name("tour").use((job, next) -> {
      job.log("outer");
      return next.call();
    });
    try (worker) {
      worker.handle("order", Order.class, 4, job -> handle(job, client)).start();
      Trace trace = Trace.open(Map.of("traceparent", System.getenv("TRACEPARENT")));
      try (trace) {
        client.send(order("first", "plain"));
      }
      say("result", client.result("first", Long.class, patience));
      say("follow-up", client.result("second", Long.class, patience));
      client.batch(List.of(
          order("later", "later").maxAttempts(2).with("backoff", Map.of("initial", Duration.ofHours(1))),
          order("crash", "crash").maxAttempts(1),
          order("large", "large"),
          order("busy", "busy"),
          Command.schedule("order", null).jobId("invalid")));
      for (String jobId : List.of("later", "crash", "large", "invalid", "busy")) {
        try {
          say(jobId, client.result(jobId, Long.class, patience));
        } catch (NoResultException error) {
          say(jobId, error.job().status());
        }
      }
    }
    ZonedDateTime far = ZonedDateTime.parse("2100-01-01T09:00:00.123456789+01:00[Europe/Paris]");
    client.send(order("a/b ?é", "plain").runAt(far));
    client.send(Command.update("a/b ?é").timeout(Duration.ofSeconds(90)));
    client.send(Command.pause("a/b ?é"));
    say("status", client.get("a/b ?é").orElseThrow().status());
    say("missing", client.get("nobody").isEmpty());
    Client stranger = new Client(Servers.at(System.getenv("DUEWHEEL_URL"), "wrong"));
    for (Runnable call : List.<Runnable>of(
        () -> client.send(Command.cancel("nobody")),
        () -> client.send(Command.create("order", 1).jobId("first")),
        () -> client.send(Command.schedule("order", 1).with("cron", "often")),
        () -> stranger.get("first"),
        () -> new Worker(Servers.at(System.getenv("DUEWHEEL_URL"), "wrong"))
            .handle("order", Order.class, 1, job -> null).run())) {
      try {
        call.run();
      } catch (RefusedException refusal) {
        say("refused", refusal.code());
      }
    }
    for (String jobId : List.of("a", "ab", "abc", "abcd", "é😀x", "{acme}1", "{acme}", "{}1")) {
      CommandRecord record = CommandRecord.of("ns", 1000, Command.cancel(jobId));
      say("record", record.topic() + " " + record.partition());
    }
  }

  static Command order(String jobId, String mode) {
    return Command.schedule("order", new Order(9007199254740993L, mode, Instant.EPOCH)).jobId(jobId);
  }

  static Object handle(Job<Order> job, Client client) {
    switch (job.payload().mode()) {
      case "later" -> throw new RetryAfterException("busy", Duration.ofMillis(100));
      case "crash" -> throw new AssertionError("crashed");
      case "large" -> {
        return "x".repeat(10_000_000);
      }
      case "second" -> {
        return job.resultOf("first", Long.class) + 1;
      }
      case "busy" -> {
        job.progress(0.5);
        long end = System.currentTimeMillis() + Long.parseLong(System.getenv("BUSY_MS"));
        while (System.currentTimeMillis() < end) {
          Thread.onSpinWait();
        }
        return job.attempt();
      }
      default -> {
        job.log("inner");
        job.followUp(order("second", "second").after("first"));
        client.send(Command.schedule("traced", null));
        return job.payload().id();
      }
    }
  }

  static void say(String name, Object value) {
    System.out.println(name + " " + value);
  }
}
