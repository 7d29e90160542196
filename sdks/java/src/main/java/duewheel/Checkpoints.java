package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;

/** A run's one checkpoint: the handler's value, or once there are steps, {"$steps": {name: result}, "value": value}. */
final class Checkpoints {
  private static final String STEPS = "$steps";

  interface Sender {
    /** Returns once Kafka has it. */
    void send(JsonNode checkpoint) throws InterruptedException;
  }

  private final Set<String> usedNames = ConcurrentHashMap.newKeySet();
  private final JsonNode givenValue;
  private volatile ObjectNode saved;
  private volatile Sender sender = checkpoint -> {};

  /** Takes null if there is none. */
  Checkpoints(JsonNode given) {
    if (isWrapped(given)) {
      saved = (ObjectNode) given;
    } else {
      saved = JsonNodeFactory.instance.objectNode();
      saved.putObject(STEPS);
      if (given != null) {
        saved.set("value", given);
      }
    }
    givenValue = saved.get("value");
  }

  void sendWith(Sender sender) {
    this.sender = sender;
  }

  JsonNode givenValue() {
    return givenValue;
  }

  synchronized void saveValue(JsonNode value) throws InterruptedException {
    save(saved.deepCopy().set("value", value));
  }

  JsonNode step(String name, Callable<JsonNode> work) throws Exception {
    // A loop that reuses a name would silently do its work only once.
    if (!usedNames.add(name)) {
      throw new PermanentException("the step \"" + name + "\" was called twice: give each its own name");
    }
    try {
      if (!saved.get(STEPS).has(name)) {
        saveStep(name, work.call());
      }
      return saved.get(STEPS).get(name);
    } catch (Exception error) {
      usedNames.remove(name);
      throw error;
    }
  }

  private synchronized void saveStep(String name, JsonNode result) throws InterruptedException {
    ObjectNode changed = saved.deepCopy();
    ((ObjectNode) changed.get(STEPS)).set(name, result);
    save(changed);
  }

  private void save(ObjectNode changed) throws InterruptedException {
    JsonNode value = changed.path("value");
    // In a report, a bare null would mean no checkpoint.
    sender.send(changed.get(STEPS).isEmpty() && !value.isNull() && !isWrapped(value) ? value : changed);
    saved = changed;
  }

  private static boolean isWrapped(JsonNode value) {
    return value != null && value.path(STEPS).isObject();
  }
}
