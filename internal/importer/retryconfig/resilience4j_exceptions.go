package retryconfig

import (
	"slices"
	"strings"

	"example.com/retrystorm/internal/config/input"
	"example.com/retrystorm/strategies"
)

const (
	httpFailures = refused | throttled | errored | permanent // every failure that has an HTTP status
	ioFailures   = refused | timedOut
)

// javaExceptions maps common exception classes, mostly by unqualified name, to failure kinds.
var javaExceptions = map[string]strategies.Failures{
	"Throwable": anyFailure, "Exception": anyFailure, "RuntimeException": anyFailure,
	"RestClientException": anyFailure, "WebClientException": anyFailure, "FeignException": anyFailure, "StatusRuntimeException": anyFailure,

	"IOException": ioFailures, "ResourceAccessException": ioFailures, "WebClientRequestException": ioFailures, "feign.RetryableException": ioFailures,
	"ConnectException": refused, "SocketException": refused, "NoRouteToHostException": refused, "UnknownHostException": refused,
	"TimeoutException": timedOut, "SocketTimeoutException": timedOut, "ReadTimeoutException": timedOut, "HttpTimeoutException": timedOut,

	"HttpStatusCodeException": httpFailures, "RestClientResponseException": httpFailures, "WebClientResponseException": httpFailures,
	"HttpServerErrorException": refused | errored, "FeignServerException": refused | errored,
	"HttpClientErrorException": throttled | permanent, "FeignClientException": throttled | permanent,
	"InternalServerError": errored, "ServiceUnavailable": refused, "TooManyRequests": throttled, "BadRequest": permanent,
	"BadGateway": 0, "GatewayTimeout": 0, "NotFound": 0, "Unauthorized": 0, "Forbidden": 0, "CallNotPermittedException": 0,
}

// classifyExceptions returns the failure kinds that classes map to, and the unqualified names of those not in javaExceptions.
func classifyExceptions(classes []string) (kinds strategies.Failures, unknown []string) {
	for _, class := range classes {
		short := class[strings.LastIndexAny(class, ".$")+1:]
		_, qualified := javaExceptions[class]
		if _, known := javaExceptions[short]; !known && !qualified {
			unknown = append(unknown, short)
		}
		kinds |= javaExceptions[class] | javaExceptions[short]
	}
	return kinds, unknown
}

// readResilience4jExceptions sets r.policy.RetryOn from the exception lists in c.
func (r *reader) readResilience4jExceptions(c chain) {
	p := &r.policy
	retried := c.findSetting("retryExceptions")
	classes := r.readTokens(retried)
	kinds, unknown := classifyExceptions(classes)
	switch predicate := c.findSetting("retryExceptionPredicate"); {
	case predicate.IsPresent():
		p.RetryOn = kinds | transient
		r.addCaveat("Not modelled: the Java code in %s, which is taken to retry every failure but a permanent one.", r.consumeSetting(predicate))
	case len(classes) == 0:
		p.RetryOn = anyFailure
	case kinds == 0 && len(unknown) > 0:
		p.RetryOn = transient
		r.addCaveat("Not modelled: the classes in %s, which are taken to be every failure but a permanent one. Set retry_on to match yours.", r.consumeSetting(retried))
	default:
		p.RetryOn = kinds
		if len(unknown) > 0 {
			r.addCaveat("Not modelled: %s in %s. If they stand for more kinds of failure, add those to retry_on.", input.FormatList(unknown, "and"), r.consumeSetting(retried))
		}
	}
	ignored := c.findSetting("ignoreExceptions")
	kinds, unknown = classifyExceptions(r.readTokens(ignored))
	p.RetryOn &^= kinds
	if len(unknown) > 0 {
		p.RetryOn &^= permanent
		r.addCaveat("Not modelled: %s in %s, taken to stand for permanent failures.", input.FormatList(unknown, "and"), r.consumeSetting(ignored))
	}
	if p.RetryOn == anyFailure && len(classes) == 0 {
		r.noteDefaultValue("every exception is retried, a permanent failure's too")
	}
}

// retriesOpenBreakerException reports whether the exception lists in retry cause a CallNotPermittedException to be retried.
func (r *reader) retriesOpenBreakerException(retry chain) bool {
	matchesException := func(class string) bool {
		return strings.HasSuffix(class, ".CallNotPermittedException") ||
			slices.Contains([]string{"java.lang.RuntimeException", "java.lang.Exception", "java.lang.Throwable"}, class)
	}
	retried := r.readTokens(retry.findSetting("retryExceptions"))
	return (len(retried) == 0 || slices.ContainsFunc(retried, matchesException)) && !slices.ContainsFunc(r.readTokens(retry.findSetting("ignoreExceptions")), matchesException)
}
