package duewheel;

import com.fasterxml.jackson.core.type.TypeReference;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * Runs the jobs of some types, and shares them with every other worker of those types. Set it up, and then call
 * {@link #run} or {@link #start}. It waits through an outage of any length, but stops if a server refuses it.
 */
public final class Worker implements AutoCloseable {
  private final Servers servers;
  private final List<Runner.Registration<?>> registrations = new ArrayList<>();
  private final List<Middleware> middleware = new ArrayList<>();
  private final List<Thread> runners = new CopyOnWriteArrayList<>();
  private final CompletableFuture<Void> stopping = new CompletableFuture<>();
  private String name = ManagementFactory.getRuntimeMXBean().getName().replaceFirst("(.*)@(.*)", "$2:$1");
  private Duration drainTimeout = Duration.ofSeconds(25);

  public Worker(Servers servers) {
    this.servers = servers;
  }

  /** Shown in events and history, and must be this worker's alone. It defaults to the host and the process id. */
  public Worker name(String value) {
    name = value;
    return this;
  }

  /** How long running handlers may finish once the worker stops. It defaults to 25 seconds. */
  public Worker drainTimeout(Duration value) {
    drainTimeout = value;
    return this;
  }

  /** The first is the outermost. */
  public Worker use(Middleware next) {
    middleware.add(next);
    return this;
  }

  /** Runs up to {@code slots} jobs of that type at once. A payload that does not fit its class fails its run. */
  public <P> Worker handle(String type, Class<P> payload, int slots, Handler<P> handler) {
    return register(type, payload, slots, handler);
  }

  /** For a generic payload, such as a list. */
  public <P> Worker handle(String type, TypeReference<P> payload, int slots, Handler<P> handler) {
    return register(type, payload.getType(), slots, handler);
  }

  /** Returns at once. Its threads keep the JVM alive until {@link #close}. */
  public Worker start() {
    if (registrations.isEmpty() || !runners.isEmpty()) {
      throw new IllegalStateException("a worker needs a handler, and can start only once");
    }
    registrations.forEach(each -> runners.add(new Runner<>(servers, name, each, stopping).start(drainTimeout)));
    return this;
  }

  /** Works until the JVM begins to exit, as on SIGTERM, and drains then. Throws if a server refuses the worker. */
  public void run() {
    start();
    Runtime.getRuntime().addShutdownHook(new Thread(this::close, "duewheel-drain"));
    try {
      stopping.join();
    } catch (CompletionException error) {
      throw (RefusedException) error.getCause();
    } finally {
      close();
    }
  }

  /** False before the start, once it is stopping, and after a refusal. */
  public boolean isRunning() {
    return !runners.isEmpty() && !stopping.isDone();
  }

  /** Lets running handlers finish for the drain timeout, and hands the rest back at no cost to their attempts. */
  @Override
  public void close() {
    stopping.complete(null);
    try {
      for (Thread runner : runners) {
        runner.join();
      }
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
    }
  }

  private <P> Worker register(String type, Type payload, int slots, Handler<P> handler) {
    if (slots < 1) {
      throw new IllegalArgumentException("a handler needs at least one slot");
    }
    Handler<P> wrapped = job -> callFrom(0, job, handler);
    registrations.add(new Runner.Registration<>(type, servers.json().constructType(payload), slots, wrapped));
    return this;
  }

  private <P> Object callFrom(int index, Job<P> job, Handler<P> handler) throws Exception {
    if (index == middleware.size()) {
      return handler.handle(job);
    }
    return middleware.get(index).around(job, () -> callFrom(index + 1, job, handler));
  }
}
