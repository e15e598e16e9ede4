package measure

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"time"

	"example.com/retrystorm/internal/config/input"
)

// forEachJSONRecord decodes each JSON Lines value or top-level array element in src, and passes it to handle.
func forEachJSONRecord[T any](src *source, handle func(*T) error) error {
	decoder := json.NewDecoder(src)
	return forEachJSONValue(src, decoder, func() error {
		var value T
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		return handle(&value)
	})
}

// forEachJSONValue calls decode for each top-level value in src, or for each element of a top-level array.
func forEachJSONValue(src *source, decoder *json.Decoder, decode func() error) error {
	isList := bytes.HasPrefix(bytes.TrimSpace(src.head), []byte("["))
	if isList {
		if _, err := decoder.Token(); err != nil {
			return translateJSONError(err, decoder)
		}
	}
	for decoder.More() {
		if err := decode(); err != nil {
			return translateJSONError(err, decoder)
		}
		src.resetRecordLimit()
	}
	_, err := decoder.Token()
	if !isList && errors.Is(err, io.EOF) {
		return nil
	}
	return translateJSONError(err, decoder)
}

// translateJSONError converts err, returned by decoder, to an input error.
func translateJSONError(err error, decoder *json.Decoder) error {
	typeErr, isTypeError := errors.AsType[*json.UnmarshalTypeError](err)
	timeErr, isTimeError := errors.AsType[*time.ParseError](err)
	switch {
	case err == nil || input.IsInvalid(err):
		return err
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	case isTypeError:
		return input.Errorf("has a JSON %s under the key %q, expected a value of type %s", typeErr.Value, typeErr.Field, typeErr.Type.Kind())
	case isTimeError:
		return input.Errorf("has the timestamp %s, expected RFC 3339 format", input.Quote(timeErr.Value))
	}
	return input.Errorf("is not valid JSON after byte %d: %v", decoder.InputOffset(), err)
}
