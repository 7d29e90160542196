package duewheel;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.io.IOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** Calls the servers. After a failure that is no refusal, the next call goes to the next server. */
final class Api {
  static final long RETRY_DELAY_MS = 500;

  private final Servers servers;
  private final AtomicInteger turn = new AtomicInteger();

  Api(Servers servers) {
    this.servers = servers;
  }

  /** Makes one request, which is a POST if it has a body. Throws a RefusedException or an UnavailableException. */
  JsonNode call(String path, String body, Duration timeout) throws InterruptedException {
    int tried = turn.get();
    String url = servers.urls().get(Math.floorMod(tried, servers.urls().size()));
    HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url + path));
    if (body != null) {
      request.header("Content-Type", "application/json").POST(HttpRequest.BodyPublishers.ofString(body));
    }
    if (servers.token() != null) {
      request.header("Authorization", "Bearer " + servers.token());
    }
    Trace.current().forEach(request::header);
    // The request's own timeout would cover only the answer's head.
    var answer = servers.http().sendAsync(request.build(), HttpResponse.BodyHandlers.ofString());
    try {
      return read(answer.get(timeout.toMillis(), TimeUnit.MILLISECONDS));
    } catch (IOException | ExecutionException | TimeoutException error) {
      turn.compareAndSet(tried, tried + 1);
      Throwable cause = error instanceof ExecutionException ? error.getCause() : error;
      throw new UnavailableException("no server answered: " + cause, cause);
    } finally {
      answer.cancel(true);
    }
  }

  static String escaped(String text) {
    return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
  }

  private static JsonNode read(HttpResponse<String> response) throws IOException {
    boolean isJson = response.body().startsWith("{");
    JsonNode answer = isJson ? Servers.DEFAULT_JSON.readTree(response.body()) : MissingNode.getInstance();
    if (isJson && response.statusCode() == 200) {
      return answer;
    }
    // A proxy's answer has no code, and another try may fare better.
    if (response.statusCode() < 500 && answer.has("code")) {
      throw RefusedException.of(answer);
    }
    throw new IOException("the status is " + response.statusCode() + " " + answer.path("detail").asText());
  }
}
