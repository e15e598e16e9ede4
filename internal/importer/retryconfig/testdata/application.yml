server:
  port: ${PORT:8080}
  server-header: @project.name@
spring:
  datasource:
    url: ${DATABASE_URL}
shop:
  tries: 6

resilience4j.retry:
  configs:
    default:
      max-attempts: 4
      wait-duration: 200
    growing:
      waitDuration: 100ms
      enableExponentialBackoff: true
      exponentialBackoffMultiplier: 2
      exponentialMaxWaitDuration: PT5S
  instances:
    stock:
    payments:
      base-config: growing
      max-attempts: ${shop.tries}
      retry-exceptions:
      - java.io.IOException
    mail:
      maxRetryAttempts: 7
      waitDuration: ${MAIL_WAIT:2s}
resilience4j:
  circuitbreaker.instances.stock:
    slidingWindowSize: 20
    failureRateThreshold: 30
    waitDurationInOpenState: 10s
    slowCallRateThreshold: 80
  timelimiter:
    instances:
      stock: {timeoutDuration: 3s}
