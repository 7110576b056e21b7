function result = turbid_load(path)
% TURBID_LOAD  Reads an HDF5 result of Turbid.
%
%   result = turbid_load('out.h5')
%
% The arrays have the names and the order of axes that TURBID gives them. result.attrs holds the
% file's attributes, result.units each array's unit, and turbid(result.input) repeats the run.
%
% See also TURBID.
result = turbidlib.call('load', path, cell(2, 0));
end
