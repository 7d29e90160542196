package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** How a handler's ending is spelled in a report. */
final class Outcomes {
  // These keep a request under what a server takes, and the server's own limits are lower.
  private static final int RESULT_LENGTH_MAX = 1 << 17;
  private static final int FOLLOW_UPS_BYTES_MAX = 1 << 20;

  private Outcomes() {}

  static ObjectNode named(String event) {
    return JsonNodeFactory.instance.objectNode().put("event", "attempt." + event);
  }

  static ObjectNode ofReturn(Job<?> job, Object result, ObjectMapper json, Coder coder) {
    if (result instanceof Snooze snooze) {
      return withWait(named("snoozed"), snooze.delay(), snooze.holdsKey());
    }
    if (result instanceof WaitForCallback wait) {
      return withWait(named("snoozed"), wait.timeout(), false).put("callback", true);
    }
    ObjectNode outcome = named("succeeded");
    ArrayNode followUps = json.createArrayNode();
    job.followUps().forEach(command -> followUps.add(coder.encodeCommand(command, false)));
    if (!followUps.isEmpty()) {
      outcome.set("follow_ups", followUps);
      if (followUps.toString().getBytes(StandardCharsets.UTF_8).length > FOLLOW_UPS_BYTES_MAX) {
        return failed("invalid_follow_up", "the follow-ups take over a megabyte").put("retry", false);
      }
    }
    try {
      JsonNode tree = coder.encode(json.valueToTree(result), job.jobId(), "result");
      if (tree.toString().length() <= RESULT_LENGTH_MAX) {
        return outcome.set("result", tree);
      }
      job.log("the result was dropped: it is too large");
    } catch (RuntimeException | StackOverflowError error) {
      // The work is done, so a result that cannot be sent must not fail the attempt.
      job.log("the result was dropped: " + error.getMessage());
    }
    return outcome.put("result_dropped", true);
  }

  static ObjectNode ofThrow(Throwable error) {
    StringWriter stack = new StringWriter();
    error.printStackTrace(new PrintWriter(stack));
    boolean isPermanent = error instanceof PermanentException;
    String code = isPermanent ? "permanent_error" : "handler_error";
    ObjectNode outcome = failed(error instanceof CodecException codec ? codec.code() : code, error.toString());
    outcome.put("retry", !isPermanent).put("stack", shortened(stack.toString()));
    return error instanceof RetryAfterException retry ? withWait(outcome, retry.delay(), retry.holdsKey()) : outcome;
  }

  static ObjectNode failed(String code, String error) {
    return named("failed").put("code", code).put("error", shortened(error));
  }

  static ObjectNode handedBack() {
    return withWait(named("snoozed"), Duration.ZERO, false).put("handed_back", true);
  }

  private static ObjectNode withWait(ObjectNode outcome, Duration delay, boolean holdsKey) {
    return outcome.put("delay_ms", Math.max(delay.toMillis(), 0)).put("hold_key", holdsKey);
  }

  private static String shortened(String text) {
    return text.substring(0, Math.min(text.length(), Job.TEXT_LENGTH_MAX));
  }
}
