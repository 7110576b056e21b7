function result = turbid(cfg, varargin)
% TURBID  Simulates the transport of light in a voxel volume.
%
%   result = turbid(cfg)
%   result = turbid(cfg, 'nphoton', 1e7, 'Session.MaxEvents', 1e6, 'save', true)
%
% cfg is a struct with MCXLAB's fields or an input's sections, or a JSON text, or the path of an
% input. Further pairs override it. With 'save', the output files are written too.
%
% result holds the volumes as [x, y, z, gate, source], their axes x, y, z (mm) and time (s), and the
% structs readings, detected and summary.
%
% See also TURBID_LOAD.
if mod(numel(varargin), 2) || ~iscellstr(varargin(1:2:end))
    error('turbid:input', 'after cfg come pairs of a name and a value');
end
fields = reshape(varargin, 2, []);
text = '{}';
if isstruct(cfg) && isscalar(cfg)
    given = [fieldnames(cfg), struct2cell(cfg)]';
    fields = [given(:, ~ismember(given(1, :), fields(1, :))), fields];
elseif ischar(cfg) || isa(cfg, 'string')
    text = cfg;
else
    error('turbid:input', 'cfg must be one struct, a JSON text or a path');
end
saving = strcmp(fields(1, :), 'save');
command = 'simulate';
if any([fields{2, saving}])
    command = 'save';
end
result = turbidlib.call(command, text, fields(:, ~saving));
end
