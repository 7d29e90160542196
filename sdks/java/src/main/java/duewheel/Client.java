package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;

/**
 * Sends commands and reads jobs. Threads can share it. Each call tries for 30 seconds, and then throws an
 * {@link UnavailableException}, as it does when its thread is interrupted. No command is applied twice.
 */
public final class Client {
  private static final Duration RETRY_FOR = Duration.ofSeconds(30);
  private static final Duration TRY_TIMEOUT = Duration.ofSeconds(15);

  private final Servers servers;
  private final Api api;
  private final Coder coder;

  public Client(Servers servers) {
    this.servers = servers;
    api = new Api(servers);
    coder = new Coder(servers);
  }

  /** Returns once a server has applied the command. Throws a {@link RefusedException} if it refuses. */
  public Applied send(Command command) {
    Applied applied = batch(List.of(command)).get(0);
    if (applied.refusal() != null) {
      throw applied.refusal();
    }
    return applied;
  }

  /** Applies up to 10,000 commands. Each succeeds or is refused by itself. */
  public List<Applied> batch(List<Command> commands) {
    List<JsonNode> whole = commands.stream().map(this::repeatable).toList();
    Applied[] results = new Applied[whole.size()];
    return retrying(() -> {
      int[] rest = IntStream.range(0, results.length).filter(index -> results[index] == null).toArray();
      ArrayNode body = servers.json().createArrayNode();
      IntStream.of(rest).forEach(index -> body.add(whole.get(index)));
      JsonNode answers = api.call("/batch", body.toString(), TRY_TIMEOUT).path("results");
      String unknown = null;
      for (int place = 0; place < rest.length; place++) {
        JsonNode answer = answers.path(place);
        String outcome = answer.path("outcome").asText("unavailable");
        if (outcome.equals("accepted") || outcome.equals("unavailable")) {
          unknown = answer.path("detail").asText("Kafka has the command, but no server applied it");
          continue;
        }
        RefusedException refusal = outcome.equals("rejected") ? RefusedException.of(answer) : null;
        String jobId = answer.path("job_id").textValue();
        results[rest[place]] = new Applied(jobId, outcome, answer.path("version").asLong(), refusal);
      }
      if (unknown != null) {
        throw new UnavailableException(unknown, null);
      }
      return List.of(results);
    });
  }

  public Optional<JobState> get(String jobId) {
    try {
      JobState job = read(jobId);
      if (!job.json().hasNonNull("target")) {
        coder.decodeMember(job.json(), "payload", jobId, "payload");
      }
      coder.decodeMember(job.json(), "checkpoint", jobId, "checkpoint");
      job.json().path("history").forEach(attempt -> coder.decodeMember(attempt, "result", jobId, "result"));
      return Optional.of(job);
    } catch (RefusedException.NotFound missing) {
      return Optional.empty();
    }
  }

  /** Waits until the job has ended, and returns what its handler returned. Throws a {@link NoResultException}. */
  public <R> R result(String jobId, Class<R> type, Duration timeout) throws InterruptedException, TimeoutException {
    long startedAt = System.nanoTime();
    JobState job = read(jobId);
    for (long delayMs = 20; !job.isFinished(); delayMs = Math.min(delayMs * 3 / 2, 1000)) {
      if (Duration.ofNanos(System.nanoTime() - startedAt).compareTo(timeout) >= 0) {
        throw new TimeoutException("the job \"" + jobId + "\" is still " + job.status());
      }
      Thread.sleep(delayMs);
      job = read(jobId);
    }
    JsonNode history = job.json().path("history");
    JsonNode last = history.path(history.size() - 1);
    if (!job.status().equals("SUCCEEDED")) {
      throw new NoResultException(job, last.path("error").asText(job.json().path("end_code").asText("no error")));
    }
    if (last.path("result_dropped").asBoolean()) {
      throw new NoResultException(job, "its result was dropped");
    }
    return servers.json().convertValue(coder.decode(last.get("result"), jobId, "result"), type);
  }

  /** As {@link CommandRecord#of}, with this client's mapper and codec. */
  public CommandRecord record(String namespace, int partitions, Command command) {
    return CommandRecord.ofJson(namespace, partitions, coder.encodeCommand(command, true));
  }

  private JobState read(String jobId) {
    return JobState.of(retrying(() -> api.call("/job?job_id=" + Api.escaped(jobId), null, TRY_TIMEOUT)));
  }

  private JsonNode repeatable(Command command) {
    ObjectNode json = coder.encodeCommand(command, true);
    return json.hasNonNull("command_id") ? json : json.put("command_id", UUID.randomUUID().toString());
  }

  private interface Try<A> {
    A run() throws InterruptedException;
  }

  private static <A> A retrying(Try<A> call) {
    long startedAt = System.nanoTime();
    try {
      while (true) {
        try {
          return call.run();
        } catch (UnavailableException error) {
          if (System.nanoTime() - startedAt >= RETRY_FOR.toNanos()) {
            throw error;
          }
          Thread.sleep(Api.RETRY_DELAY_MS);
        }
      }
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
      throw new UnavailableException("the thread was interrupted", error);
    }
  }
}
