<?xml version="1.0" encoding="UTF-8"?>
<assessmentResult xmlns="http://www.imsglobal.org/xsd/imsqti_result_v2p1">
  <context sourcedId="c017"/>
  <itemResult identifier="dose" datestamp="2030-03-01T09:00:20" sequenceIndex="1" sessionStatus="final">
    <responseVariable identifier="duration" cardinality="single" baseType="duration">
      <candidateResponse><value>PT20S</value></candidateResponse>
    </responseVariable>
    <responseVariable identifier="RESPONSE" cardinality="single" baseType="identifier">
      <correctResponse><value>A</value></correctResponse>
      <candidateResponse><value>B</value></candidateResponse>
    </responseVariable>
    <outcomeVariable identifier="SCORE" cardinality="single" normalMaximum="1"><value>0</value></outcomeVariable>
  </itemResult>
  <itemResult identifier="route" datestamp="2030-03-01T09:01:25" sequenceIndex="2" sessionStatus="final">
    <responseVariable identifier="duration" cardinality="single" baseType="duration">
      <candidateResponse><value>64.5</value></candidateResponse>
    </responseVariable>
    <responseVariable identifier="RESPONSE" cardinality="multiple" baseType="identifier">
      <correctResponse><value>A</value></correctResponse>
      <candidateResponse><value>C</value><value>A</value></candidateResponse>
    </responseVariable>
    <outcomeVariable identifier="SCORE" cardinality="single" normalMaximum="2"><value>1</value></outcomeVariable>
  </itemResult>
  <itemResult identifier="dose" datestamp="2030-03-01T09:01:55" sequenceIndex="1" sessionStatus="final">
    <responseVariable identifier="duration" cardinality="single" baseType="duration">
      <candidateResponse><value>PT50S</value></candidateResponse>
    </responseVariable>
    <responseVariable identifier="RESPONSE" cardinality="single" baseType="identifier">
      <correctResponse><value>A</value></correctResponse>
      <candidateResponse><value>A</value></candidateResponse>
    </responseVariable>
    <outcomeVariable identifier="SCORE" cardinality="single" normalMaximum="1"><value>1</value></outcomeVariable>
  </itemResult>
  <itemResult identifier="timing" datestamp="2030-03-01T09:02:00" sequenceIndex="3" sessionStatus="final">
    <responseVariable identifier="duration" cardinality="single" baseType="duration">
      <candidateResponse><value>PT5S</value></candidateResponse>
    </responseVariable>
    <responseVariable identifier="RESPONSE" cardinality="single" baseType="identifier">
      <correctResponse><value>A</value></correctResponse>
      <candidateResponse></candidateResponse>
    </responseVariable>
    <outcomeVariable identifier="SCORE" cardinality="single" normalMaximum="1"><value>0</value></outcomeVariable>
  </itemResult>
  <itemResult identifier="unseen" datestamp="2030-03-01T09:02:00" sequenceIndex="4" sessionStatus="initial">
    <responseVariable identifier="duration" cardinality="single" baseType="duration">
      <candidateResponse><value>PT0S</value></candidateResponse>
    </responseVariable>
    <responseVariable identifier="RESPONSE" cardinality="single" baseType="identifier">
      <correctResponse><value>A</value></correctResponse>
      <candidateResponse></candidateResponse>
    </responseVariable>
    <outcomeVariable identifier="SCORE" cardinality="single" normalMaximum="1"><value>0</value></outcomeVariable>
  </itemResult>
</assessmentResult>
