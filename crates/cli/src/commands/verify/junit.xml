<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="{{ passed + failed + errors|length }}" failures="{{ failed }}" errors="{{ errors|length }}">
{% for suite in suites %}
  <testsuite name="{{ suite.source|printable }}" tests="{{ suite.cases|length }}" failures="{{ suite.cases|selectattr("failures")|list|length }}">
{% for case in suite.cases %}
    <testcase classname="{{ suite.source|printable }}" name="{{ case.name|printable }}">
{% if case.failures %}
      <failure message="{{ case.failures|join("; ")|printable }}"/>
{% endif %}
{% if case.notes %}
      <system-out>{{ case.notes|join("; ")|printable }}</system-out>
{% endif %}
    </testcase>
{% endfor %}
  </testsuite>
{% endfor %}
{% if errors %}
  <testsuite name="input" tests="{{ errors|length }}" errors="{{ errors|length }}">
{% for error in errors %}
    <testcase classname="input" name="error {{ loop.index }}">
      <error message="{{ error|printable }}"/>
    </testcase>
{% endfor %}
  </testsuite>
{% endif %}
</testsuites>
